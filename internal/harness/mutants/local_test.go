package mutants

import "testing"

func TestLocal(t *testing.T) {
	caught := ownTest("internal/core/node", "TestALocalNodeKeepsHoldsThroughPausesAndViews")
	check(t, []mutant{
		{
			name:     "a local node's next view starts its fences from the clock alone",
			file:     "internal/core/node/local.go",
			old:      "max(last.Base+wire.FenceRange, l.cfg.Wall())",
			new:      "l.cfg.Wall()",
			caughtBy: caught,
		},
		{
			name:     "a local node stops when its fences run out",
			file:     "internal/core/node/local.go",
			old:      "if out.Needs.NewView {",
			new:      "if false {",
			caughtBy: caught,
		},
	})
}
