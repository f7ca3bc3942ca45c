package cli

import (
	"errors"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/reader"
)

// sessionFilters are the overview's filters as flags.
type sessionFilters struct {
	Owner    *string           `env:"-" placeholder:"OWNER" help:"Only this end user's sessions."`
	Agent    *string           `env:"-" placeholder:"NAME" help:"Only this agent's."`
	Name     *string           `env:"-" placeholder:"NAME" help:"Only those with this name."`
	ID       *string           `env:"-" placeholder:"START" help:"Only those whose id starts so."`
	State    *string           `env:"-" enum:"idle,running,waiting_on_gate,failed,interrupted" placeholder:"STATE" help:"Only those that are idle, running, waiting_on_gate, failed or interrupted."`
	Meta     map[string]string `env:"-" mapsep:"none" placeholder:"KEY=VALUE" help:"Only those with this metadata. It can be repeated."`
	Archived bool              `env:"-" xor:"archived" help:"Take the archived sessions instead."`
	All      bool              `env:"-" xor:"archived" short:"a" help:"Take the archived sessions too."`
}

func (f *sessionFilters) query() (q client.SessionQuery, err error) {
	q.Metadata = f.Meta
	if f.State != nil {
		q.State = reader.Phase(*f.State)
	}
	if f.All {
		q.Archived = "all"
	} else if f.Archived {
		q.Archived = "true"
	}
	var ownerErr, agentErr, idErr error
	q.Owner, ownerErr = notEmpty("--owner", f.Owner)
	q.Agent, agentErr = notEmpty("--agent", f.Agent)
	q.IDPrefix, idErr = notEmpty("--id", f.ID)
	q.Name, err = notEmpty("--name", f.Name)
	return q, errors.Join(ownerErr, agentErr, idErr, err)
}

func (f *sessionFilters) narrow() bool {
	return f.Owner != nil || f.Agent != nil || f.Name != nil || f.ID != nil || f.State != nil || len(f.Meta) > 0 || f.Archived
}
