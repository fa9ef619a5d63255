package dashboard

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"
)

//go:embed page/*.js page/*.css page/*.svg
var files embed.FS

//go:embed page/index.html
var pageHTML string

// contentTypes does not come from package mime, whose answers depend on the machine.
var contentTypes = map[string]string{".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}

func serveFile(w http.ResponseWriter, r *http.Request, name string) {
	content, err := files.ReadFile("page/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
	_, _ = w.Write(content)
}

func servePage(w http.ResponseWriter, r *http.Request) {
	imports := importMap(r)
	hash := sha256.Sum256([]byte(imports))
	w.Header().Set("Content-Security-Policy", fmt.Sprintf(policy, " 'sha256-"+base64.StdEncoding.EncodeToString(hash[:])+"'"))
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = io.WriteString(w, strings.Replace(pageHTML, "{{imports}}", imports, 1))
}

// importMap leads each import of a module to the page's own address. It reads that address from RequestURI, which
// http.StripPrefix leaves alone. The JSON encoder escapes whatever could end the script element.
func importMap(r *http.Request) string {
	address, _, _ := strings.Cut(r.RequestURI, "?")
	lastSegment := address[strings.LastIndexByte(address, '/')+1:]
	imports := map[string]string{}
	modules, _ := fs.Glob(files, "page/*.js") // The pattern is valid.
	for _, module := range modules {
		name := path.Base(module)
		imports["./"+name] = "./" + lastSegment + "?file=" + name
	}
	text, _ := json.Marshal(map[string]map[string]string{"imports": imports}) // Strings always encode.
	return string(text)
}
