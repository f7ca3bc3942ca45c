package workspace

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/turnlog/turnlog/internal/checkup"
)

// Check is for "turnlog doctor". It looks at git and at the agent's own folder. It makes no worktree, and so runs no setup.
func (p *Policy) Check(ctx context.Context) []checkup.Finding {
	if !p.Worktree {
		return nil
	}
	finding := checkup.Finding{Part: "worktrees"}
	o, err := p.findOrigin(ctx, Choice{})
	problem, failed := errors.AsType[*Problem](err)
	switch {
	case !failed:
		finding.Detail = fmt.Sprintf("A session starts from HEAD of %s, which is %.8s now.", o.Folder, o.Base)
		if p.Setup != "" {
			finding.Detail += " The setup was not tried."
		}
	case problem.Setting == "":
		finding.Outcome, finding.Detail, finding.Words = checkup.Broken, sentence(problem.Reason), fmt.Sprint(problem.Cause)
		finding.Next = "Install git 2.36 or later."
	case len(p.Dirs) > 0:
		finding.Detail = fmt.Sprintf("Git works. Each session needs the setting dir, since in %s %s.", p.Dir, problem.Reason)
	default:
		finding.Outcome, finding.Detail, finding.Words = checkup.Broken, fmt.Sprintf("In %s, %s.", p.Dir, problem.Reason), fmt.Sprint(problem.Cause)
		finding.Next = "Start the server in a repository that has a commit, or give the agent the key dir or dirs."
	}
	return []checkup.Finding{finding}
}

func sentence(reason string) string { return strings.ToUpper(reason[:1]) + reason[1:] + "." }
