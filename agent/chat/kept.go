package chat

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/chat/internal/llm"
	"github.com/turnlog/turnlog/internal/turns"
)

// keptPieceBytes is what one [turns.Turn.Keep] holds as base64, with room for its quotes.
var keptPieceBytes = base64.StdEncoding.DecodedLen(turns.MaxKeptBytes - 4)

// keep stores what the provider wants back with the open step: as an object or, if that is too large, as pieces of its text.
// Pieces beyond what a step holds may be lost, and then none goes back.
func keep(turn turns.Turn, kept *llm.Kept) error {
	if kept == nil {
		return nil
	}
	whole, err := json.Marshal(kept)
	if err != nil {
		return err
	}
	whole = bytes.ToValidUTF8(whole, []byte("\ufffd"))
	if err := turn.Keep(whole); !errors.Is(err, agent.ErrInputTooLarge) {
		return err
	}
	for piece := range slices.Chunk(whole, keptPieceBytes) {
		if err := turn.Keep([]byte(`"` + base64.StdEncoding.EncodeToString(piece) + `"`)); err != nil {
			return err
		}
	}
	return nil
}

// joinKept undoes keep. What it returns need not be valid: a session may have been imported.
func joinKept(pieces []json.RawMessage) (whole json.RawMessage) {
	for _, piece := range pieces {
		var text []byte
		if json.Unmarshal(piece, &text) != nil {
			text = piece
		}
		whole = append(whole, text...)
	}
	return whole
}
