package console

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"sync"
)

var staticImport = regexp.MustCompile(`(?m)^import [^;]*"([^"]+)";`)

// page is index.html with a link to each module that it starts with. Without
// those, a browser would find the modules one level of imports per round trip.
var page = sync.OnceValues(func() ([]byte, error) {
	var links []byte
	modules := []string{"main.js"}
	for i := 0; i < len(modules); i++ {
		source, err := fs.ReadFile(files, "web/"+modules[i])
		if err != nil {
			return nil, err
		}
		for _, match := range staticImport.FindAllSubmatch(source, -1) {
			if name := path.Join(path.Dir(modules[i]), string(match[1])); !slices.Contains(modules, name) {
				modules = append(modules, name)
				links = fmt.Appendf(links, "<link rel=\"modulepreload\" href=\"console/%s\">\n", name)
			}
		}
	}
	html, err := fs.ReadFile(files, "web/index.html")
	return bytes.Replace(html, []byte("</head>"), append(links, "</head>"...), 1), err
})
