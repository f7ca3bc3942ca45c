package event

import "encoding/json"

// Extra is something that only one chat protocol understands, such as a data part or a provider's
// signature. Turnlog keeps it in its place among a message's blocks, and does not read it.
type Extra struct {
	Protocol string          `json:"protocol"`
	Data     json.RawMessage `json:"data"`

	// It comes after Block whole blocks of its message, and Offset bytes of the next one's text.
	Block  int `json:"block,omitzero"`
	Offset int `json:"offset,omitzero"`
	// ResultOf is the id of the tool call whose result came with it, at this place.
	ResultOf string `json:"result_of,omitzero"`
	// A large extra is stored as several, over several steps. Each then has a string of the next part
	// of its JSON as Data, and the number of parts from it to the last as Parts.
	Parts int `json:"parts,omitzero"`
}
