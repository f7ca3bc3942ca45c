package registry

import (
	"cmp"
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/workspace"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/reader/view"
)

// ErrNoWorktree refuses the diff of a session whose agent makes no worktrees, or that has yet to get its own.
var ErrNoWorktree = workspace.ErrNoWorktree

// Diff compares the files in a session's worktree with its base, and changes nothing. The session may be stored, or at work.
func (r *Registry) Diff(ctx context.Context, id uuid.UUID) (view.Diff, error) {
	if _, _, err := r.reader.State(id); err != nil {
		return view.Diff{}, err
	}
	return r.worktrees.Diff(ctx, id)
}

// policyOf is nil for an agent that works in no folder.
func policyOf(a agent.Agent) *workspace.Policy {
	if housed, ok := a.(workspace.Agent); ok {
		return housed.Folders()
	}
	return nil
}

func choiceOf(s event.Settings) workspace.Choice { return workspace.Choice{Dir: s.Dir, Base: s.Base} }

// openFolder readies the folder of a turn's agent, if it works in one. That can take minutes, and holds no lock meanwhile.
func (t *turn) openFolder() error {
	s, policy := t.session, policyOf(t.agent)
	if policy == nil {
		return nil
	}
	described, err := t.handle().Session()
	if err != nil {
		return err
	}
	place, err := s.registry.worktrees.Open(t.ctx, workspace.Request{
		Session: s.id, Policy: policy, Choice: choiceOf(described.Settings), HasPast: t.index > 1 || t.resumed,
	})
	if problem, failed := errors.AsType[*workspace.Problem](err); failed {
		return cmp.Or[error](t.ctx.Err(), &agent.Failure{
			Kind: "workspace", Message: "The session has no folder to work in: " + problem.Reason + ".", Cause: problem.Cause,
		})
	}
	return t.do(func() error {
		s.dir = place.Dir
		if place.Branch == "" && len(policy.Dirs) == 0 { // All of the agent's sessions have this one.
			place.Dir = ""
		}
		b := s.batch()
		if dir, branch := s.state.Folder(); place != (workspace.Place{Dir: dir, Branch: branch}) {
			b.addPrivate(event.FolderSaved, "", b.encode(place))
		}
		return t.commit(b)
	})
}

// admitFolder refuses changes to the settings dir and base that the session's next turn would fail for, or could not follow.
func (s *session) admitFolder(ctx context.Context, current event.Settings, changes Changes) error {
	_, setsDir := changes.Settings["dir"]
	_, setsBase := changes.Settings["base"]
	policy := policyOf(s.agent)
	if policy == nil || !setsDir && !setsBase {
		return nil
	}
	changed, err := changeSettings(s.agent, current, changes.Settings)
	if err != nil || choiceOf(changed) == choiceOf(current) {
		return err
	}
	if s.registry.worktrees.Has(s.id) || policy.Worktree && s.state.OpenTurn != 0 {
		return FieldError{"settings", "dir and base cannot change once the session has a worktree; a fork can have others"}
	}
	return blameSetting(policy.Admit(ctx, choiceOf(changed)))
}

// blameSetting makes a [FieldError] of a problem that is a setting's fault.
func blameSetting(err error) error {
	if problem, ok := errors.AsType[*workspace.Problem](err); ok && problem.Setting != "" {
		return FieldError{"settings." + problem.Setting, problem.Reason}
	}
	return err
}

// forkFolder gives a fork its source's files, unless it has another folder or base. discard is for a fork that is not stored.
func (f *forker) forkFolder(ctx context.Context, fork *session, changes Changes) (discard func(), err error) {
	nothing, policy := func() {}, policyOf(fork.agent)
	if policy == nil {
		return nothing, nil
	}
	settings, err := f.registry.reader.Settings(f.source, f.state)
	if err != nil {
		return nil, err
	}
	changed, err := changeSettings(fork.agent, settings, changes.Settings)
	if err != nil {
		return nil, err
	}
	if err := fork.admitFolder(ctx, settings, changes); err != nil || changed.Base != settings.Base {
		return nothing, err
	}
	discard, err = f.registry.worktrees.Fork(ctx, f.source, workspace.Request{
		Session: fork.id, Policy: policy, Choice: choiceOf(changed), HasPast: f.state.Turns > 0 && changed.Dir == settings.Dir,
	})
	return discard, blameSetting(err)
}

// recoverWorktrees goes on, in the background, with the worktrees whose sessions were deleted before a kill.
func (r *Registry) recoverWorktrees() {
	sessions, err := r.worktrees.Recover()
	if err != nil {
		r.opts.Log.Warn().Err(err).Msg("the folder of worktrees could not be put in order")
	}
	if len(sessions) > 0 {
		r.workers.Go(func() {
			for _, id := range sessions {
				r.retireWorktree(id)
			}
		})
	}
}

// retireWorktree commits and removes a session's worktree, if it has one and is no longer stored.
func (r *Registry) retireWorktree(id uuid.UUID) {
	r.worktrees.Retire(r.open, id, func() bool {
		_, _, err := r.reader.State(id)
		return errors.As(err, &reader.SessionNotFoundError{})
	})
}
