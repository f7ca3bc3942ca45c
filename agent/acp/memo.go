package acp

import (
	"encoding/json"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/turnlog/turnlog/agent"
)

// memo is what the journal keeps about the program's own record of a session. It is part of the stored format.
type memo struct {
	Session         sdk.SessionId `json:"acp_session"`
	RestoreFailures int           `json:"restore_failures,omitzero"`
	Rewound         uint64        `json:"rewound,omitzero"`      // the session's, when the record was begun
	Instructions    string        `json:"instructions,omitzero"` // a digest of those that it was last given
	Dir             string        `json:"dir,omitzero"`          // the session's, if that is not the agent's
	Model           choice        `json:"model,omitzero"`
	Mode            choice        `json:"mode,omitzero"`
	Cost            float64       `json:"cost,omitzero"` // of the record, as far as turns have been charged
}

func loadMemo(turn agent.Turn) (memo, error) {
	data, err := turn.Memo()
	var m memo
	if json.Unmarshal(data, &m) != nil { // none yet, or another kind of agent's
		m = memo{}
	}
	return m, err
}

func (m memo) save(turn agent.Turn) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return turn.SetMemo(data)
}
