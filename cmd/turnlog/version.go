package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// version names this build. The go command derives the module's version from the
// tag or commit that it builds, and adds "+dirty" for uncommitted changes.
func version() string {
	name := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok {
		name = info.Main.Version
	}
	return fmt.Sprintf("turnlog %s %s %s/%s", name, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
