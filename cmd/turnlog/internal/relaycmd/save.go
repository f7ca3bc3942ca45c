package relaycmd

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

type saveCommand struct {
	target
	Dir   string `env:"-" default:"." placeholder:"DIR" help:"The folder, which is made if need be (${default})."`
	Force bool   `env:"-" help:"Replace files that have other content."`
}

func (saveCommand) Help() string { return example("save 3f2a --dir plan") }

type artifact struct {
	Name, SHA256, Content string
}

func (c *saveCommand) Run(ctx context.Context) error {
	return c.runOn(ctx, func(h handle) error {
		var manifest struct{ Artifacts []artifact }
		if err := h.get(ctx, "/artifacts", &manifest); err != nil {
			return err
		}
		for i := range manifest.Artifacts {
			if err := c.fetch(ctx, h, &manifest.Artifacts[i]); err != nil {
				return err
			}
		}
		return c.write(manifest.Artifacts)
	})
}

// fetch gets an artifact's content, and checks that it can be written. No file is touched until all have passed.
func (c *saveCommand) fetch(ctx context.Context, h handle, a *artifact) error {
	if filepath.Base(a.Name) != a.Name || !filepath.IsLocal(a.Name) {
		return fmt.Errorf("the server's name for an artifact, %q, is not a file name", a.Name)
	}
	var fetched artifact
	if err := h.get(ctx, "/artifacts/"+url.PathEscape(a.Name), &fetched); err != nil {
		return err
	}
	if a.Content = fetched.Content; fmt.Sprintf("%x", sha256.Sum256([]byte(a.Content))) != a.SHA256 {
		return fmt.Errorf("%s does not match the manifest, which may have just changed: try again", a.Name)
	}
	path := filepath.Join(c.Dir, a.Name)
	if old, err := os.ReadFile(path); err == nil && string(old) != a.Content && !c.Force {
		return fmt.Errorf("%s exists with other content: give another --dir, or --force to replace it", path)
	}
	return nil
}

func (c *saveCommand) write(artifacts []artifact) error {
	if err := os.MkdirAll(c.Dir, 0o777); err != nil {
		return err
	}
	var paths []string
	for _, a := range artifacts {
		path := filepath.Join(c.Dir, a.Name)
		if err := os.WriteFile(path, []byte(a.Content), 0o666); err != nil {
			return err
		}
		paths = append(paths, path)
	}
	return c.report(map[string]any{"files": paths}, strings.Join(paths, "\n"))
}
