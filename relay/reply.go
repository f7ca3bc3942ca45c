package relay

import (
	"errors"
	"fmt"
	"maps"
	"net/http"

	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/journal/event"
	"github.com/turnlog/turnlog/relay/internal/rules"
	"github.com/turnlog/turnlog/sse"
)

const retryAfterField = "retry_after_seconds"

var httpStatus = map[rules.Code]int{
	rules.InvalidRequest:        http.StatusBadRequest,
	rules.InvalidInvitation:     http.StatusBadRequest,
	rules.InvalidContract:       http.StatusBadRequest,
	rules.Unauthorized:          http.StatusUnauthorized,
	rules.Forbidden:             http.StatusForbidden,
	rules.ModeratorIsStopped:    http.StatusForbidden,
	rules.ModeratorNotEntitled:  http.StatusForbidden,
	rules.NotFound:              http.StatusNotFound,
	rules.MethodNotAllowed:      http.StatusMethodNotAllowed,
	rules.SessionNotActive:      http.StatusConflict,
	rules.NotYourTurn:           http.StatusConflict,
	rules.AlreadySettled:        http.StatusConflict,
	rules.RevisionConflict:      http.StatusConflict,
	rules.StaleContractRevision: http.StatusConflict,
	rules.OpenBlockers:          http.StatusConflict,
	rules.ChecksumMismatch:      http.StatusConflict,
	rules.HandoffNotReceived:    http.StatusConflict,
	rules.StaleAcknowledgment:   http.StatusConflict,
	rules.LimitReached:          http.StatusConflict,
	rules.SeatRefused:           http.StatusConflict,
	rules.PayloadTooLarge:       http.StatusRequestEntityTooLarge,
	rules.RateLimited:           http.StatusTooManyRequests,
	rules.Internal:              http.StatusInternalServerError,
	rules.Unavailable:           http.StatusServiceUnavailable,
	rules.StoreFull:             http.StatusInsufficientStorage,
}

// refusalOf maps any error to what a client is told. Other causes go to the log alone.
func (s *Service) refusalOf(w http.Header, err error) *rules.Error {
	var refusal *rules.Error
	switch {
	case errors.As(err, &refusal):
		return refusal
	case errors.Is(err, journal.ErrNotFound):
		return rules.Refuse(rules.NotFound, "There is no such relay.")
	case errors.Is(err, journal.ErrReadOnly):
		return rules.Refuse(rules.Forbidden, "The server is read-only.")
	case errors.Is(err, journal.ErrFull):
		return rules.Refuse(rules.StoreFull, "The server's store is full, and nothing was stored. Try again once its operator has made room.")
	case errors.Is(err, sse.ErrCursorAhead):
		return rules.Refuse(rules.InvalidRequest, "The cursor is past the end of the relay's stream.")
	case errors.Is(err, journal.ErrBusy), errors.Is(err, journal.ErrClosed), errors.Is(err, sse.ErrTooManySubscribers):
		return rules.Refuse(rules.Unavailable, "The server is busy or shutting down, and nothing was stored. Try again.").With(retryAfterField, 1)
	}
	s.opts.Log.Error().Err(err).Str("request_id", w.Get("X-Request-Id")).Msg("a relay request failed")
	return rules.Refuse(rules.Internal, "The server failed, and its log has the cause. A write is safe to repeat with the same request_id.")
}

// fieldsOf is what both transports say of a refusal.
func fieldsOf(refusal *rules.Error) map[string]any {
	fields := maps.Clone(refusal.Fields)
	fields["error"], fields["message"] = refusal.Code, refusal.Message
	return fields
}

// success is a reply's JSON object, with "ok" in front.
func success(reply any) ([]byte, error) {
	object, err := event.Marshal(reply)
	if err != nil {
		return nil, err
	}
	return append([]byte(`{"ok":true,`), object[1:]...), nil
}

// writeRefusal sends body with the status and headers of a refusal.
func writeRefusal(w http.ResponseWriter, refusal *rules.Error, body any) {
	if refusal.Code == rules.Unauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if seconds, ok := refusal.Fields[retryAfterField]; ok {
		w.Header().Set("Retry-After", fmt.Sprint(seconds))
	}
	data, _ := event.Marshal(body) // It is made of strings, numbers and JSON that was checked.
	writeJSON(w, httpStatus[refusal.Code], data)
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // A client that has gone needs no reply.
}
