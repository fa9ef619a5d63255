package layers

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAProgramThatImportsOnlyMutexLinksNoAddOnsDependencies(t *testing.T) {
	linked := func(packages ...string) string {
		list := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps"}, packages...)...)
		list.Dir = "../../.."
		out, err := list.Output()
		require.NoError(t, err)
		return "\n" + string(out)
	}
	alone, withAddOns := linked("./mutex"), linked("./env", "./metrics", "./tracing", "./dashboard", "./gateway")
	for _, dependency := range []string{"github.com/prometheus/", "go.opentelemetry.io/", "github.com/spf13/"} {
		assert.True(t, strings.Contains(withAddOns, "\n"+dependency), "no add-on uses %s any more", dependency)
		assert.False(t, strings.Contains(alone, "\n"+dependency), "mutex links %s", dependency)
	}
}
