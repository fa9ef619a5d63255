package layers

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/peerlock/peerlock/"

// A layer may import itself and those before it.
type layer int

const (
	unplaced layer = iota
	contract
	algorithms
	machines // The last of the pure ones.
	edges
	shell
	api
	addOns
	programs
	testKit // Package mutextest ships, and so does the in-memory cluster on which it is built.
	harness // Nothing that ships may import these.
)

// layers has the layer of each directory, and of all below it.
var layers = map[string]layer{
	"lamport": contract, "internal/algo": contract, "internal/wire": contract,
	"ricartagrawala": algorithms, "tokenring": algorithms,
	"internal/core": machines, "membership": machines,
	"internal/format": edges, "internal/system": edges,
	"internal/shell": shell, "transport": shell,
	"mutex":      api,
	"kubernetes": addOns, "lan": addOns, "metrics": addOns, "tracing": addOns, "dashboard": addOns, "gateway": addOns,
	"env": addOns, "internal/settings": addOns,
	"cmd": programs, "internal/command": programs, "examples": programs,
	"lab": programs, "internal/modelcheck": programs,
	"internal/harness": harness, "bench": harness,
	"mutex/mutextest": testKit, "internal/testkit": testKit,
}

func layerOf(dir string) layer {
	for ; dir != "."; dir = path.Dir(dir) {
		if l, ok := layers[dir]; ok {
			return l
		}
	}
	return unplaced
}

var (
	// pureImports is all that a pure package may import from outside the module.
	pureImports = regexp.MustCompile(`^(bytes|cmp|container/\w+|crypto/sha256|encoding/binary|errors|fmt|iter|maps|` +
		`math|math/bits|math/rand/v2|slices|strconv|strings|sync/atomic|time|unicode|unicode/utf8)$`)

	// impureNames is the parts of those that reach outside.
	impureNames = regexp.MustCompile(`^(time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker|Local|LoadLocation)|` +
		`fmt\.(Print|Scan)\w*|rand\.(N|Int\w*|Uint\w*|\w*Float\w*|Perm|Shuffle))$`)
)

// faults returns what is out of place in a tree. It reads the files of every platform, but no tests.
func faults(tree fs.FS) (found []string, err error) {
	err = fs.WalkDir(tree, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
		if err == nil {
			check(file, layerOf(path.Dir(name)), func(format string, args ...any) {
				found = append(found, name+" "+fmt.Sprintf(format, args...))
			})
		}
		return err
	})
	return found, err
}

func check(file *ast.File, own layer, fault func(format string, args ...any)) {
	if own == unplaced {
		fault("is in no layer: move it, or add its directory to this test and to docs/code.md")
		return
	}
	pure := own <= machines
	for _, spec := range file.Imports {
		imported := strings.Trim(spec.Path.Value, "\"`")
		switch dir, ours := strings.CutPrefix(imported, module); {
		case ours && layerOf(dir) > own:
			fault("imports %s from a higher layer: move what they share down, or have it passed in", dir)
		case !ours && pure && !pureImports.MatchString(imported):
			fault("imports %s, but is pure: leave that to the shell", imported)
		case !ours && pure && spec.Name != nil:
			fault("renames %s, which hides its uses from this test", imported)
		}
	}
	if !pure {
		return
	}
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.GoStmt, *ast.SelectStmt, *ast.ChanType:
			fault("has a goroutine or a channel, but is pure: leave that to the shell")
		case *ast.SelectorExpr:
			if pkg, ok := n.X.(*ast.Ident); ok && impureNames.MatchString(pkg.Name+"."+n.Sel.Name) {
				fault("uses %s.%s, but is pure: have it passed in", pkg.Name, n.Sel.Name)
			}
		}
		return true
	})
}

func TestTheTreeKeepsItsLayers(t *testing.T) {
	found, err := faults(os.DirFS("../../.."))
	require.NoError(t, err)
	for _, fault := range found {
		t.Error(fault)
	}
}

func TestEachKindOfFaultIsFound(t *testing.T) {
	uses := func(dir string) string { return fmt.Sprintf("import %q", module+dir) }
	for _, c := range []struct{ file, source, want string }{
		{"internal/core/locks/x.go", uses("internal/shell/driver"), "higher layer"},
		{"tokenring/x.go", uses("internal/core/locks"), "higher layer"},
		{"transport/x_windows.go", uses("mutex"), "higher layer"},
		{"mutex/x.go", uses("internal/testkit/memnet"), "higher layer"},
		{"cmd/peerlock/x.go", uses("mutex/mutextest"), "higher layer"},
		{"internal/system/x.go", uses("internal/testkit/race"), "higher layer"},
		{"mutex/mutextest/x.go", uses("internal/harness/sim"), "higher layer"},
		{"mutex/mutextest/x.go", uses("internal/harness/anything"), "higher layer"},
		{"internal/testkit/testbed/x.go", uses("internal/harness/procs"), "higher layer"},
		{"internal/stray/x.go", "", "no layer"},
		{"internal/core/another/x.go", `import "net"`, "imports net"},
		{"internal/wire/x.go", `import "crypto/rand"`, "imports crypto/rand"},
		{"internal/algo/x.go", `import clock "time"`, "renames time"},
		{"membership/x.go", `import "time"; var now = time.Now`, "uses time.Now"},
		{"ricartagrawala/x.go", `import "math/rand/v2"; var n = rand.IntN(2)`, "uses rand.IntN"},
		{"lamport/x.go", `func f() { go f() }`, "goroutine"},
	} {
		found, err := faults(fstest.MapFS{c.file: {Data: []byte("package x; " + c.source)}})
		require.NoError(t, err)
		assert.True(t, slices.ContainsFunc(found, func(s string) bool { return strings.Contains(s, c.want) }), "%+v: %q", c, found)
	}
}
