package kubernetes

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhenAPendingPodCounts(t *testing.T) {
	const (
		waiting    = `"state":{"waiting":{}},"lastState":{}`
		running    = `"state":{"running":{}}`
		finished   = `"state":{"terminated":{}}`
		restarting = `"state":{"waiting":{}},"lastState":{"terminated":{}}`
	)
	// The pod has a sidecar, an init container and two ordinary containers, which start in that order.
	for name, c := range map[string]struct {
		declares string // The container with the node's port.
		states   [4]string
		inRoster bool
	}{
		"nothing has started":                {"", [4]string{waiting, waiting, waiting, waiting}, false},
		"held in an init container":          {"", [4]string{waiting, running, waiting, waiting}, false},
		"its init container keeps crashing":  {"", [4]string{waiting, restarting, waiting, waiting}, false},
		"its init container has finished":    {"", [4]string{waiting, finished, waiting, waiting}, false},
		"a sidecar runs":                     {"", [4]string{running, running, waiting, waiting}, true},
		"a sidecar restarts":                 {"", [4]string{restarting, waiting, waiting, waiting}, true},
		"half started":                       {"", [4]string{waiting, finished, waiting, running}, true},
		"a container restarts":               {"", [4]string{waiting, finished, restarting, waiting}, true},
		"only a mesh's sidecar runs":         {"app", [4]string{running, running, waiting, waiting}, false},
		"only the node's image is missing":   {"app", [4]string{running, finished, waiting, running}, false},
		"only another's image is missing":    {"app", [4]string{running, finished, running, waiting}, true},
		"the node runs in the sidecar":       {"sidecar", [4]string{running, waiting, waiting, waiting}, true},
		"the node runs in an init container": {"init", [4]string{running, running, waiting, waiting}, true},
	} {
		for _, port := range []string{`{"name":"peerlock","containerPort":9000}`, `{"containerPort":7946}`} {
			ports := func(container string) string {
				if container == c.declares {
					return `"ports":[` + port + `]`
				}
				return `"ports":[{"name":"http","containerPort":80}]`
			}
			var p pod
			require.NoError(t, json.Unmarshal(fmt.Appendf(nil, `{
				"spec":{"initContainers":[{"name":"sidecar","restartPolicy":"Always",%s},{"name":"init",%s}],
					"containers":[{"name":"app",%s},{"name":"logs",%s}]},
				"status":{"phase":"Pending","podIPs":[{"ip":"10.0.0.2"}],
					"initContainerStatuses":[{"name":"sidecar",%s},{"name":"init",%s}],"containerStatuses":[{"name":"app",%s},{"name":"logs",%s}]}}`,
				ports("sidecar"), ports("init"), ports("app"), ports("logs"), c.states[0], c.states[1], c.states[2], c.states[3]), &p))
			require.Equal(t, c.inRoster, p.inRoster(), "%s, with %s", name, port)
		}
	}
}
