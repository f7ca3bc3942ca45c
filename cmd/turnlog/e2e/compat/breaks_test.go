//go:build e2e

package compat

import (
	"go/types"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// breaks lists the changes between two copies of a module that could stop a program from compiling.
func breaks(t *testing.T, oldDir, newDir string) (found []string) {
	t.Helper()
	released, current := importable(t, oldDir), importable(t, newDir)
	moveBack(released, current)
	for path, old := range released {
		if current[path] == nil {
			found = append(found, path+": removed")
			continue
		}
		for _, change := range apidiff.Changes(old, current[path]).Changes {
			if !change.Compatible {
				found = append(found, path+": "+change.Message)
			}
		}
	}
	slices.Sort(found)
	return found
}

// importable returns the packages of a module that another module can import, by path.
func importable(t *testing.T, dir string) map[string]*types.Package {
	t.Helper()
	// Loading from source gives all packages one view of each type, which moveBack relies on.
	mode := packages.NeedName | packages.NeedTypes | packages.NeedSyntax
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: mode}, "./...")
	harness.Must(t, err)
	if packages.PrintErrors(loaded) > 0 {
		t.Fatalf("the module in %s does not compile", dir)
	}
	byPath := map[string]*types.Package{}
	for _, p := range loaded {
		if p.Name != "main" && !strings.Contains(p.PkgPath+"/", "/internal/") {
			byPath[p.PkgPath] = p.Types
		}
	}
	if len(byPath) == 0 {
		t.Fatalf("%s has no package to import", dir)
	}
	return byPath
}

// moveBack gives a type its released name again, if it has moved within the module and left an
// alias behind. apidiff would call that a break unseen; this way it compares the fields and methods.
func moveBack(released, current map[string]*types.Package) {
	for path, old := range released {
		if current[path] == nil {
			continue
		}
		for _, name := range old.Scope().Names() {
			was, _ := old.Scope().Lookup(name).(*types.TypeName)
			now, _ := current[path].Scope().Lookup(name).(*types.TypeName)
			if was == nil || now == nil || !was.Exported() || was.IsAlias() || !now.IsAlias() {
				continue
			}
			target, ok := types.Unalias(now.Type()).(*types.Named)
			if ok && isNew(released, target.Obj()) {
				*target.Obj() = *types.NewTypeName(now.Pos(), now.Pkg(), name, target)
			}
		}
	}
}

// isNew reports whether a type is the module's own and was not released. An alias of any other
// makes two types one, which breaks a type switch that names both.
func isNew(released map[string]*types.Package, name *types.TypeName) bool {
	if name.Pkg() == nil || !strings.HasPrefix(name.Pkg().Path(), harness.Module) {
		return false
	}
	old := released[name.Pkg().Path()]
	return old == nil || old.Scope().Lookup(name.Name()) == nil
}
