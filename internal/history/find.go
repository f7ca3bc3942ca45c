package history

import (
	"encoding/binary"
	"strings"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/internal/jsonscan"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
)

// NewTurnID is a random id that ends in the low bytes of its TurnStarted's number, so that the turn can be found without a search.
func NewTurnID(seq uint64) uuid.UUID {
	id := uuid.New()
	binary.BigEndian.PutUint32(id[12:], uint32(seq))
	return id
}

// FindTurn returns the number, up to tip, of a turn's TurnStarted, or 0. It also finds a turn that is set aside.
// An id that is not from [NewTurnID], such as an older release's, is searched for from the end.
func (s Session) FindTurn(tip uint64, id uuid.UUID) (seq uint64, err error) {
	quoted := `"` + id.String() + `"`
	isOther := func(record journal.Record) bool {
		if record.Tag == event.TurnStarted.Tag() && strings.EqualFold(string(jsonscan.Get(record.Data, "turn_id")), quoted) {
			seq = record.Seq
		}
		return seq == 0
	}
	likely := tip - uint64(uint32(tip)-binary.BigEndian.Uint32(id[12:]))
	_, err = s.Journal.Scan(s.Stream, likely, func(record journal.Record) bool { isOther(record); return false })
	if seq == 0 && err == nil {
		_, err = s.Journal.ScanBack(s.Stream, tip+1, isOther)
	}
	return seq, err
}
