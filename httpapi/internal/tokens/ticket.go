package tokens

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Errors of [Store.CheckTicket].
var (
	ErrBadTicket     = errors.New("the login cookie is not valid, or its token was revoked")
	ErrTicketExpired = errors.New("the login cookie has expired")
)

// Ticket returns a cookie's value that stands for t until a time, and does not hold its secret.
// Nothing is stored, so it lasts through restarts. It ends with t, and when the owner's secret changes.
//
// Signing needs both the owner's secret, which a copy of the store lacks, and the
// token's stream id, which its holder lacks and so cannot test guesses at the owner's secret.
func (s *Store) Ticket(t *Token, until time.Time) string {
	claim := fmt.Sprintf("%s:%d", t.Name, until.Unix())
	mac := hmac.New(sha256.New, append([]byte(s.owner.hash), t.stream.ID[:]...))
	mac.Write([]byte(claim))
	return fmt.Sprintf("%s:%x", claim, mac.Sum(nil))
}

// CheckTicket returns the token that a ticket stands for, and until when.
func (s *Store) CheckTicket(ticket string, now time.Time) (*Token, time.Time, error) {
	name, rest, _ := strings.Cut(ticket, ":")
	seconds, _, _ := strings.Cut(rest, ":")
	unix, err := strconv.ParseInt(seconds, 10, 64)
	t, _ := s.named(name)
	until := time.Unix(unix, 0)
	if err != nil || t == nil || !hmac.Equal([]byte(ticket), []byte(s.Ticket(t, until))) {
		return nil, time.Time{}, ErrBadTicket
	}
	if !now.Before(until) {
		return nil, time.Time{}, ErrTicketExpired
	}
	return t, until, nil
}
