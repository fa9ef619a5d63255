package languages

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/harness/procs"
)

var codeBlock = regexp.MustCompile("(?s)```(sh|python|js)\n(.*?)```")

// TestTheDocumentationRuns runs every block of code, outside the checkout. So the snippets use the clients as
// the pages install them, which is from the last commit.
func TestTheDocumentationRuns(t *testing.T) {
	root, dir := needClients(t), t.TempDir()
	member, gateway := procs.VacantAddr(t), procs.VacantAddr(t)
	ownPorts := strings.NewReplacer("127.0.0.1:7946", member, "127.0.0.1:7949", gateway, "/path/to/peerlock", root)

	var servers, uses string
	var installs []string
	for _, page := range []string{"docs/gateway.md", "clients/python/README.md", "clients/node/README.md"} {
		text, err := os.ReadFile(filepath.Join(root, page))
		require.NoError(t, err)
		blocks := codeBlock.FindAllStringSubmatch(ownPorts.Replace(string(text)), -1)
		require.NotEmpty(t, blocks, page)
		for _, block := range blocks {
			switch language, code := block[1], block[2]; {
			case language == "python":
				uses += fmt.Sprintf("python3 %q\n", writeFile(t, dir, fmt.Sprint("snippet", len(uses), ".py"), []byte(code)))
			case language == "js":
				uses += fmt.Sprintf("node %q\n", writeFile(t, dir, fmt.Sprint("snippet", len(uses), ".mjs"), []byte(code)))
			case strings.Contains(code, "peerlock agent"):
				servers += code
			case strings.Contains(code, " install "):
				installs = append(installs, code)
			default:
				uses += code
			}
		}
	}
	writeFile(t, dir, "package.json", []byte("{}"))
	packages := filepath.Join(dir, "packages")
	path := filepath.Dir(peerlock(t, "keygen").Path) + ":" + os.Getenv("PATH")
	begin := func(script string) *procs.Command {
		shell := prepare(t, "sh", "-ec", script).With("PATH="+path, "HOME="+dir,
			"PEERLOCK_ADDR="+member, "PEERLOCK_LISTEN="+gateway, "PEERLOCK_GATEWAY=http://"+gateway,
			"PIP_TARGET="+packages, "PYTHONPATH="+packages, "PIP_NO_INDEX=1",
			"npm_config_offline=true", "npm_config_audit=false", "npm_config_update_notifier=false")
		shell.Dir, shell.SysProcAttr.Setpgid = dir, true
		return shell.Begin()
	}
	var installing []*procs.Command // Each install takes seconds of CPU, so they run side by side.
	for _, script := range installs {
		installing = append(installing, begin(script))
	}
	for _, install := range installing {
		install.Exits(0)
	}
	shell := begin(servers + "peerlock run ready -- true\n" + uses)
	t.Cleanup(func() { _ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }) // The servers are in the shell's group.

	output := shell.Exits(0)
	assert.NotContains(t, output, `"code"`)
	for _, want := range []string{`"fence":"\d+","valid_ms":[1-9]`, `"holds":\[{"id":"\w+","valid_ms":[1-9]`, `"found":true`, `"state":"held"`} {
		assert.Regexp(t, want, output)
	}
	assert.FileExists(t, filepath.Join(packages, "peerlock", "py.typed"))
	assert.FileExists(t, filepath.Join(dir, "node_modules", "peerlock", "clients", "node", "types", "index.d.mts"))
	assert.NoFileExists(t, filepath.Join(dir, "node_modules", "peerlock", "go.mod"))
}
