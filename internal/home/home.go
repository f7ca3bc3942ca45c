// Package home gives the ~ in a path one meaning, in an agent's folders, in rules and in requests.
package home

import (
	"os"
	"os/user"
	"strings"
)

// Expand reads a leading ~ as a shell would: as $HOME or, where a service has none, as its account's folder.
// With neither, the path stays as it is.
func Expand(path string) string {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path
	}
	if dir, err := os.UserHomeDir(); err == nil {
		return dir + path[1:]
	}
	if account, err := user.Current(); err == nil {
		return account.HomeDir + path[1:]
	}
	return path
}
