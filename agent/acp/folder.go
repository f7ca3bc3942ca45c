package acp

import (
	"errors"
	"path/filepath"

	"github.com/turnlog/turnlog/internal/proc"
	"github.com/turnlog/turnlog/internal/turns"
	"github.com/turnlog/turnlog/internal/workspace"
)

// Folders says where sessions may work. It is for the registry, which readies each turn's folder.
func (a *Agent) Folders() *workspace.Policy { return a.folders }

// folderPolicy takes the program's spec for its folder and environment.
func (o *Options) folderPolicy(spec proc.Spec) (*workspace.Policy, error) {
	if o.Setup != "" && !o.Worktree {
		return nil, errors.New("a setup runs in a new worktree, so it needs Worktree")
	}
	p := &workspace.Policy{Dir: spec.Dir, Worktree: o.Worktree, Setup: o.Setup, SetupTimeout: o.SetupTimeout, Environment: spec}
	for _, dir := range o.Dirs {
		dir, err := filepath.Abs(dir)
		if err != nil {
			return nil, err
		}
		p.Dirs = append(p.Dirs, dir)
	}
	return p, nil
}

func (a *Agent) folderOffers() (offers []turns.Offer) {
	if len(a.opts.Dirs) > 0 {
		offers = append(offers, turns.Offer{Name: "dir"})
	}
	if a.opts.Worktree {
		offers = append(offers, turns.Offer{Name: "base"})
	}
	return offers
}

// ownDir returns a session's folder, or "" if it is the agent's.
func (a *Agent) ownDir(session turns.Session) string {
	if shared, _ := filepath.EvalSymlinks(a.spec.Dir); session.Dir == shared {
		return ""
	}
	return session.Dir
}
