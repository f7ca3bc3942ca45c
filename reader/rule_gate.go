package reader

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/journal/event"
)

const (
	maxOpenGates = 128
	maxAllowed   = 1024 // tools and commands that are approved for good; each snapshot of the session lists them
)

func init() {
	define(rule{inTurn: true, check: checkOpened, apply: openGate}, event.GateOpened)
	define(rule{inTurn: true, check: checkResolved, apply: resolveGate}, event.GateResolved)
	define(rule{inTurn: true, check: checkRequest}, event.PermissionRequested)
	define(rule{inTurn: true}, event.PermissionDecided, event.UserInputRequested)
}

func checkOpened(m *Machine, e *event.Event) string {
	return unless(e.Gate != nil && e.Gate.ID != uuid.Nil && !isPending(m.Gates, e.Gate.ID) && len(m.Gates) < maxOpenGates,
		"GateOpened needs a gate that is not open yet, within the limit of open gates")
}

func openGate(s *State, seq uint64, e *event.Event) error {
	if e.Gate == nil || s.OpenTurn == 0 {
		return errors.New("GateOpened needs a gate and an open turn")
	}
	s.Gates = with(s.Gates, Pending{Seq: seq, ID: e.Gate.ID})
	return nil
}

func checkRequest(_ *Machine, e *event.Event) string {
	return unless(e.Request != nil, "PermissionRequested needs request")
}

func checkResolved(m *Machine, e *event.Event) string {
	return cmp.Or(
		unless(isPending(m.Gates, e.GateID), "the gate is not open"),
		unless(!m.allowsMore(e) || len(m.Allowed) < maxAllowed, "more than 1,024 tools are approved for good"))
}

func resolveGate(s *State, _ uint64, e *event.Event) error {
	s.Gates = without(s.Gates, e.GateID)
	if s.allowsMore(e) {
		s.Allowed = with(s.Allowed, approval(e))
	}
	return nil
}

func (s *State) allowsMore(resolved *event.Event) bool {
	return resolved.Action == event.ActionApproveAlways && !slices.Contains(s.Allowed, approval(resolved))
}

// commandMark is no UTF-8, so that it is in no tool's name.
const commandMark = "\xff"

// approval is what an "always" adds to [State.Allowed].
func approval(resolved *event.Event) string {
	if resolved.Command == "" {
		return resolved.ToolName
	}
	return resolved.ToolName + commandMark + resolved.Command
}

// AllowedCommands lists the patterns of the commands that are approved for good for a tool.
func (s *State) AllowedCommands(tool string) (patterns []string) {
	for _, allowed := range s.Allowed {
		if name, pattern, ok := strings.Cut(allowed, commandMark); ok && name == tool {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}
