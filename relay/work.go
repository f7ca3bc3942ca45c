package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/progress"
	"github.com/turnlog/turnlog/relay/internal/rules"
)

// workshop is what [Sessions] must also do for a ready relay's seats to be started.
type workshop interface {
	Sessions
	// SendOnce restores a session and stores input, unless it has ever had input that holds mark.
	// For a session that was deleted it returns [ErrSessionGone], as does Progress.
	SendOnce(ctx context.Context, session uuid.UUID, mark, text string) error
	Progress(ctx context.Context, session uuid.UUID) (progress.Report, error)
}

func (ss *seats) workshop() (workshop, bool) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	shop, ok := ss.sessions.(workshop)
	return shop, ok
}

type started struct {
	Started  []string        `json:"started" jsonschema:"The roles that this call started. None if all had been."`
	Sessions []rules.Builder `json:"sessions" jsonschema:"All that have been started, now or before."`
}

// start gives each hosted seat its handoff to build. The input is stored before the relay's record of
// it, and only once, so a start that a kill or an error cut short is finished by the next.
// A seat that cannot be started does not hold the other back.
func start(r *request, _ unusedRetry) (started, error) {
	room := r.rooms.enter(r.relay)
	defer r.rooms.leave(room)
	room.startMu.Lock()
	defer room.startMu.Unlock()

	roles, err := view(r, (*rules.State).Unstarted)
	if err != nil {
		return started{}, err
	}
	for _, role := range roles {
		err = cmp.Or(err, r.startSeat(role))
	}
	if err != nil {
		return started{}, err
	}
	return view(r, func(s *rules.State) (started, error) { return started{roles, s.Builders()}, nil })
}

func (r *request) startSeat(role string) error {
	shop, ok := r.seats.workshop()
	if !ok {
		return rules.Refuse(rules.Forbidden, "This server does not run sessions, so it cannot start a seat.")
	}
	seat := rules.Builder{Role: role}
	handoff, err := view(r, func(s *rules.State) (rules.Document, error) {
		if s.IsNewcomer(role) {
			return rules.Document{}, signerGone(role)
		}
		seat.Agent, seat.SessionID = s.Member(role).Agent, s.Member(role).Session
		return s.Artifact(rules.HandoffName(role))
	})
	if err != nil {
		return err
	}
	if err := r.seats.checkAgents(map[string]string{role: seat.Agent}); err != nil {
		return err
	}
	mark := fmt.Sprintf("Build your part of relay %s.", r.relay)
	order := text("build", map[string]any{"Mark": mark, "Role": role}) + "\n\n---\n\n" + handoff.Content

	err = shop.SendOnce(r.http.Context(), seat.SessionID, mark, order)
	if errors.Is(err, ErrSessionGone) {
		return signerGone(role)
	}
	if refusal, ok := errors.AsType[progress.Refusal](err); ok {
		return rules.Refuse(rules.SeatRefused, "The session of %s did not take its handoff: %s. Start again once that is mended.", role, refusal.Reason).
			With("role", role)
	}
	if err == nil {
		_, err = driver{r.Service, seatKey{r.relay, role}, shop}.command(rules.StartWork{Builder: seat})
	}
	return err
}

// signerGone refuses to have a session build what it never agreed to.
func signerGone(role string) error {
	return rules.Refuse(rules.SeatRefused, "The session that agreed for %s is gone, so that seat is not started. Give %s to an agent yourself.", role, rules.HandoffName(role)).
		With("role", role)
}

type workList struct {
	Sessions []work `json:"sessions"`
}

// work is how far a started seat has come.
type work struct {
	rules.Builder
	State   string        `json:"state" jsonschema:"As in the list of sessions; or deleted, or unknown."`
	Branch  string        `json:"branch,omitzero" jsonschema:"Set if the session has a worktree of its own. Only then are its files known."`
	Files   []changedFile `json:"files"`
	Problem string        `json:"problem,omitzero" jsonschema:"Why the files could not be read."`
}

type changedFile struct {
	progress.File
	BelongsTo string `json:"belongs_to,omitzero" jsonschema:"The other role, if the contract gave the file to it."`
}

func getWork(r *request, _ none) (workList, error) {
	var owners func(string) []string
	builders, err := view(r, func(s *rules.State) (builders []rules.Builder, err error) {
		if builders = s.Builders(); len(builders) > 0 {
			owners, err = s.Owners()
		}
		return builders, err
	})
	if err != nil {
		return workList{}, err
	}
	list := workList{[]work{}}
	for _, b := range builders {
		report, err := r.progressOf(b.SessionID)
		if err != nil {
			return workList{}, err
		}
		w := work{b, report.State, report.Branch, make([]changedFile, len(report.Files)), report.Problem}
		for i, file := range report.Files {
			w.Files[i] = changedFile{file, otherOwner(b.Role, report.Folder, file, owners)}
		}
		list.Sessions = append(list.Sessions, w)
	}
	return list, nil
}

func (r *request) progressOf(session uuid.UUID) (progress.Report, error) {
	shop, ok := r.seats.workshop()
	if !ok {
		return progress.Report{State: "unknown"}, nil
	}
	report, err := shop.Progress(r.http.Context(), session)
	if errors.Is(err, ErrSessionGone) {
		return progress.Report{State: "deleted"}, nil
	}
	return report, err
}

// otherOwner returns the role, if it is another, whose file role has changed or moved away.
// A contract may name a file from the top of the repository, or from the folder in which the agents work.
func otherOwner(role, folder string, file progress.File, owners func(string) []string) string {
	for _, path := range []string{file.Path, file.OldPath} {
		if path == "" {
			continue
		}
		if roles := append(owners(path), owners(strings.TrimPrefix(path, folder))...); len(roles) > 0 && !slices.Contains(roles, role) {
			return roles[0]
		}
	}
	return ""
}
