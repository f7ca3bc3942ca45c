package storecmd

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFileInPlaceOfTheFolder(t *testing.T) {
	file := Folder{filepath.Join(t.TempDir(), "backup.db")}
	must(t, os.WriteFile(file.Data, nil, 0o600))
	for _, err := range []error{(&Verify{file}).Run(), (&Compact{Folder: file}).Run(t.Context())} {
		if err == nil || !strings.Contains(err.Error(), "give --data a folder") {
			t.Errorf("got %v", err)
		}
	}
}
