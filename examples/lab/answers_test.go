package lab

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// An answer is what a student might hand in: an exercise's solution, with some text replaced.
type answer struct {
	exercise, name string
	verdict        string   // What the exercise's test says of it. Empty if the answer is right.
	edits          []string // Pairs of old and new text.
}

func clock(line, verdict string) answer {
	return answer{"clocks", line, verdict, []string{"n.clock = max(n.clock, m.time) + 1", line}}
}

func tie(condition, verdict string) answer {
	return answer{"tiebreak", condition, verdict, []string{"n.time < m.time || n.time == m.time && n.Self < from", condition}}
}

const (
	sendToken  = "\tn.Send((n.Self+1)%n.N, n.sent)\n"
	flipBit    = "\tn.sent.bit = !n.sent.bit\n"
	skipCopies = "\tif t == n.got {\n\t\treturn\n\t}\n"
)

var answers = []answer{
	clock("n.clock = max(n.clock+1, m.time+1)", ""),
	clock("n.clock = max(n.clock, m.time) + 2", ""),
	clock("n.clock += 2", "clock:"),
	clock("n.clock += 100", "deadlock:"),
	clock("n.clock = m.time + 1", "clock:"),
	clock("n.clock += m.time", "deadlock:"),
	clock("n.clock = m.time", "deadlock:"),
	clock("n.clock = max(n.clock, m.time)", "deadlock:"),
	clock("n.clock = max(n.clock+1, m.time)", "deadlock:"),
	clock("n.clock = max(n.clock, m.time+1)", "clock:"),
	clock(`if n.clock++; m.kind == "request" { n.clock = max(n.clock, m.time+1) }`, "clock:"),
	{"clocks", "only the ack is later", "exclusion:", []string{
		"n.clock = max(n.clock, m.time) + 1", "n.clock++", `message{"ack", n.clock}`, `message{"ack", max(n.clock, m.time+1)}`,
	}},
	{"clocks", "an equal time is enough", "clock:", []string{
		"n.clock = max(n.clock, m.time) + 1", "n.clock = max(n.clock, m.time)", "n.heard[peer] <= ours", "n.heard[peer] < ours",
	}},
	{"clocks", "no wait for the others", "exclusion:", []string{"(older || n.heard[peer] <= ours)", "older"}},

	tie("n.time < m.time || n.time == m.time && n.Self > from", ""),
	tie("n.time*n.N+n.Self < m.time*n.N+from", ""),
	tie("n.time <= m.time", "deadlock:"),
	tie("n.Self < from", "exclusion:"),
	tie("n.missing == 0 || n.Self < from", "exclusion:"),
	tie("n.time < m.time || n.Self < from", "deadlock:"),
	tie("n.time <= m.time && n.Self < from", "exclusion:"),
	tie("n.time < m.time || n.time == m.time && n.Self == 0", "exclusion:"),
	tie("n.time < m.time || n.time == m.time && (n.Self+1)%n.N == from", "deadlock:"),
	tie("n.time > m.time || n.time == m.time && n.Self < from", "exclusion:"),
	tie("n.time+n.Self < m.time+from", "exclusion:"),
	tie("n.time*2+n.Self < m.time*2+from", "exclusion:"),
	tie("n.time < m.time || n.highest == m.time && n.Self < from", "exclusion:"),

	{"ring", "three copies", "", []string{flipBit, flipBit + sendToken}},
	{"ring", "only node 0 flips the bit", "", []string{flipBit, "\tn.sent.bit = n.got.bit != (n.Self == 0)\n"}},
	{"ring", "a new token after a timeout", "exclusion:", []string{
		flipBit + sendToken + sendToken, sendToken, skipCopies, "", "\t\tn.pass()\n\t}\n\treturn n", "\t\tn.pass()\n\t\tn.Send(0, token{})\n\t}\n\treturn n",
	}},
	{"ring", "two copies and no bit", "exclusion:", []string{skipCopies, ""}},
	{"ring", "a bit and one copy", "deadlock:", []string{sendToken + sendToken, sendToken}},
	{"ring", "only node 0 sends a copy", "deadlock:", []string{sendToken + sendToken, sendToken + "\tif n.Self == 0 {\n" + sendToken + "\t}\n"}},
	{"ring", "a bit that never flips", "deadlock:", []string{flipBit, "\tn.sent.bit = true\n"}},
	{"ring", "every second message is taken for a copy", "", []string{ // It survives one loss, which is all that is asked.
		skipCopies + "\tn.got = t\n", "\tif n.got.bit = !n.got.bit; !n.got.bit {\n\t\treturn\n\t}\n",
	}},
	{"ring", "the bit marks the copy", "deadlock:", []string{
		skipCopies, "\tif t.bit {\n\t\treturn\n\t}\n", flipBit + sendToken, "\tn.Send((n.Self+1)%n.N, token{true})\n",
	}},
	{"ring", "every node flips the bit that it got", "deadlock:", []string{
		flipBit, "\tn.sent.bit = !n.got.bit\n", "&node{Env: env}", "&node{Env: env, got: token{env.Self > 0 && env.Self%2 == 0}}",
	}},

	{"suzukikasami", "no queue", "starvation: node 2 is still waiting when the others have entered 100 times", []string{"t.queue[1:]", "nil"}},
	{"suzukikasami", "no max", "deadlock:", []string{"max(n.asked[from], int(m))", "int(m)"}},
	{"suzukikasami", "queued twice", "misuse:", []string{"!slices.Contains(t.queue, peer)", "!slices.Contains(t.queue, -1)"}},
	{"suzukikasami", "handed on from inside", "panic:", []string{"n.token != nil && !n.inside", "n.token != nil"}},
}

// Each answer becomes a package, with its exercise's tests as plain functions, so that one binary tries them all.
func TestEachExerciseTellsRightAnswersFromWrong(t *testing.T) {
	t.Parallel()
	files := map[string]string{}
	var imports, tests strings.Builder
	for i, a := range answers {
		source := read(t, a.exercise+"/node.go")
		if a.exercise != "suzukikasami" { // It is a worked example.
			source = patched(t, a.exercise)
		}
		for e := 0; e < len(a.edits); e += 2 {
			source = replace(t, source, a.edits[e], a.edits[e+1])
		}
		name, checks := fmt.Sprint("answer", i), read(t, a.exercise+"/node_test.go")
		files[name+"/node.go"], files[name+"/checks.go"] = source, checks
		fmt.Fprintf(&imports, "import %s \"github.com/peerlock/peerlock/examples/lab/%[1]s\"\n", name)
		fmt.Fprintf(&tests, "func Test%d(t *testing.T) {\n", i)
		for _, match := range regexp.MustCompile(`(?m)^func (Test\w+)`).FindAllStringSubmatch(checks, -1) {
			fmt.Fprintf(&tests, "%s.%s(t)\n", name, match[1])
		}
		tests.WriteString("}\n")
	}
	files["solutions/all_test.go"] = "package solutions\nimport \"testing\"\n" + imports.String() + tests.String()
	out, _ := goTest(t, files, "-json", "./solutions") // It fails, since most answers do.

	said, ended := map[string]string{}, map[string]string{}
	for line := range strings.Lines(out) {
		var event struct{ Test, Action, Output string }
		require.NoError(t, json.Unmarshal([]byte(line), &event), out)
		said[event.Test] += event.Output
		if event.Action == "pass" || event.Action == "fail" {
			ended[event.Test] = event.Action
		}
	}
	for i, a := range answers {
		test := fmt.Sprint("Test", i)
		require.Contains(t, ended, test, said[""])
		assert.Equal(t, a.verdict == "", ended[test] == "pass", "%s: %s: %s", a.exercise, a.name, said[test])
		assert.Contains(t, said[test], a.verdict, "%s: %s", a.exercise, a.name)
	}
}
