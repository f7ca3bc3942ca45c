package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// origin is where a worktree comes from.
type origin struct {
	Folder     string `json:"folder"`          // that the session has chosen
	Repository string `json:"repository"`      // the .git folder that all of its worktrees share
	Prefix     string `json:"prefix,omitzero"` // of Folder, within the repository
	Base       string `json:"base"`            // a commit
}

// findOrigin checks a choice, and changes nothing.
func (p *Policy) findOrigin(ctx context.Context, choice Choice) (o origin, err error) {
	if o.Folder, err = p.folder(choice.Dir); err != nil {
		return o, err
	}
	in := git{dir: o.Folder}
	if err := in.checkVersion(ctx); err != nil {
		return o, err
	}
	out, err := in.run(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir", "--show-prefix")
	if err != nil && strings.Contains(err.Error(), "dubious ownership") {
		return o, explain(err, "dir", "git refuses the folder's repository, which belongs to another user than the server's")
	} else if err != nil {
		return o, explain(err, "dir", "the folder is not in a git repository, which a worktree needs")
	}
	o.Repository, o.Prefix, _ = strings.Cut(out, "\n")

	o.Base, err = in.run(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", cmp.Or(choice.Base, "HEAD")+"^{commit}")
	if choice.Base != "" && (err != nil || !isObjectID(o.Base)) { // "^main" gives an id with a sign
		return o, explain(cmp.Or(err, errors.New("it is a range")), "base", "the base is no branch, tag or commit of the folder's repository")
	} else if err != nil {
		return o, explain(err, "dir", "the folder's repository has no commit yet, and a worktree starts from one")
	}
	if o.Prefix != "" {
		_, err = in.run(ctx, "rev-parse", "--quiet", "--verify", o.Base+":"+o.Prefix)
	}
	return o, explain(err, "dir", "the folder has no committed file in the base, so a worktree would lack it")
}

func isObjectID(text string) bool { return text != "" && strings.Trim(text, "0123456789abcdef") == "" }

// checkVersion refuses a git that would ignore the guards, or take "false" for the name of an fsmonitor.
func (g git) checkVersion(ctx context.Context) error {
	out, err := g.run(ctx, "version")
	if err != nil {
		return explain(err, "", "the program git does not run")
	}
	var major, minor int
	if _, err := fmt.Sscanf(out, "git version %d.%d", &major, &minor); err != nil || major*1000+minor < 2036 {
		return &Problem{Reason: "a worktree needs git 2.36 or later", Cause: errors.New(out)}
	}
	return nil
}

// repository runs git on a user's repository, whose config and hooks any agent can write. So it is
// only for commands about refs and the list of worktrees. What reads or writes files runs in a [scratch].
type repository struct {
	git
	fileSettings []setting
	objectFormat string
}

// fileSettingKeys say how files are stored and which are ignored. None names a program.
var fileSettingKeys = []string{
	"core.autocrlf", "core.eol", "core.filemode", "core.symlinks", "core.ignorecase", "core.precomposeunicode",
	"core.excludesfile", "core.sharedrepository",
}

// openRepository takes the .git folder itself, so that no worktree's .git file has a say.
func openRepository(ctx context.Context, gitDir string) (*repository, error) {
	if !exists(gitDir) {
		return nil, &Problem{Reason: "the worktree's repository has been moved or removed", Cause: errors.New(gitDir + " is missing")}
	}
	r := &repository{git: git{dir: gitDir, env: []string{"GIT_DIR=" + gitDir}}, objectFormat: "sha1"}
	config, err := r.run(ctx, "config", "--list", "-z")
	for _, entry := range fields(config) {
		key, value, hasValue := strings.Cut(entry, "\n")
		if !hasValue {
			value = "true"
		}
		switch hook, isEvent := strings.CutSuffix(key, ".event"); {
		case isEvent && strings.HasPrefix(hook, "hook."): // Git 2.54 has such hooks, but no switch for all of them.
			r.settings = append(r.settings, setting{hook + ".enabled", "false"})
		case slices.Contains(fileSettingKeys, key):
			r.fileSettings = append(r.fileSettings, setting{key, value})
		case key == "extensions.objectformat" && value == "sha256":
			r.objectFormat = value
		}
	}
	return r, err
}

func ref(branch string) string { return "refs/heads/" + branch }

// branch is a branch as it stands.
type branch struct {
	tip      string
	worktree string // that has it checked out, if one has
}

// branches returns those of names that exist.
func (r *repository) branches(ctx context.Context, names ...string) (map[string]branch, error) {
	args := []string{"for-each-ref", "--format=%(refname:lstrip=2) %(objectname) %(worktreepath)"}
	for _, name := range names {
		args = append(args, ref(name))
	}
	out, err := r.run(ctx, args...)
	found := map[string]branch{}
	for line := range strings.Lines(out) {
		if words := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3); len(words) == 3 {
			found[words[0]] = branch{tip: words[1], worktree: words[2]}
		}
	}
	return found, err
}

// worktreeBelow returns a worktree of the repository's that lies within dir, or "".
func (r *repository) worktreeBelow(ctx context.Context, dir string) (string, error) {
	out, err := r.run(ctx, "worktree", "list", "--porcelain", "-z")
	for _, line := range fields(out) {
		if path, isPath := strings.CutPrefix(line, "worktree "); isPath && path != dir && holds(dir, path) && exists(path) {
			return path, nil
		}
	}
	return "", err
}

// moveBranch fails unless the branch is at from or, if that is empty, does not exist.
func (r *repository) moveBranch(ctx context.Context, name, from, to string) error {
	_, err := r.run(ctx, "update-ref", "--no-deref", "-m", "turnlog", ref(name), to, from)
	return err
}

// deleteBranch fails unless the branch is at tip.
func (r *repository) deleteBranch(ctx context.Context, name, tip string) error {
	_, err := r.run(ctx, "update-ref", "--no-deref", "-d", ref(name), tip)
	return err
}

// inWorktree runs git for the worktree whose HEAD and index are in gitDir.
func (r *repository) inWorktree(gitDir string) git { return r.with("GIT_DIR=" + gitDir) }
