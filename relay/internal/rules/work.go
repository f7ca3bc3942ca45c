package rules

import (
	"encoding/json"
	"path"
	"slices"
	"time"

	"github.com/google/uuid"
)

// Unstarted lists the hosted seats that have yet to be told to build. It refuses unless there can be any.
func (s *State) Unstarted() (roles []string, err error) {
	if err := s.needs(Ready); err != nil {
		return nil, err
	}
	roles = slices.DeleteFunc(slices.Clone(s.Roles), func(role string) bool { return s.members[role].Agent == "" })
	if len(roles) == 0 && len(s.started) == 0 {
		return nil, Refuse(InvalidRequest, "The relay has no hosted seat to start. Give each outside agent its handoff yourself.")
	}
	return slices.DeleteFunc(roles, s.hasStarted), nil
}

// Builder is a session that was told to build a role's tasks. It stays that if the role is given to another agent.
type Builder struct {
	Role      string    `json:"role"`
	Agent     string    `json:"agent"`
	SessionID uuid.UUID `json:"session_id"`
}

// Builders lists the sessions that were started, in that order.
func (s *State) Builders() []Builder { return append([]Builder{}, s.started...) }

func (s *State) hasStarted(role string) bool {
	return slices.ContainsFunc(s.started, func(b Builder) bool { return b.Role == role })
}

// StartWork records that a session has been given its handoff. That has happened, so no status refuses it.
type StartWork struct {
	seatCommand
	Builder
}

func (c StartWork) decide(*State, string, time.Time) ([]Event, error) {
	return []Event{{Type: WorkStarted, By: Owner, Role: c.Role, Agent: c.Agent, SessionID: c.SessionID}}, nil
}

// Owners returns a function that gives the roles to which the contract gave a file. There can be two only through patterns.
func (s *State) Owners() (func(file string) []string, error) {
	var contract Contract
	if err := json.Unmarshal(s.contract, &contract); err != nil {
		return nil, err
	}
	claims := claimsOf(contract.Tasks)
	return func(file string) (roles []string) {
		file = folded(file)
		for _, c := range claims {
			if !slices.Contains(roles, c.owner) && c.covers(file) {
				roles = append(roles, c.owner)
			}
		}
		return roles
	}, nil
}

// covers reports whether a claim names a folded file or a folder above it, as it is or as a pattern such as web/*.js.
func (c claim) covers(file string) bool {
	for end, char := range file {
		if char != '/' {
			continue
		}
		if matches, _ := path.Match(c.path, file[:end+1]); matches || c.path == file[:end+1] { // A bad pattern is only a name.
			return true
		}
	}
	return false
}
