package tokens

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var until = time.Unix(2_000_000_000, 0)

func openWith(t testing.TB, secret string) *Store {
	s, err := Open(nil, secret, Grant{Name: "owner"}, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestTicket(t *testing.T) {
	s := openWith(t, "secret")
	ticket, before := s.Ticket(s.owner, until), until.Add(-time.Second)
	for name, c := range map[string]struct {
		store  *Store
		ticket string
		now    time.Time
		want   error
	}{
		"after a restart": {openWith(t, "secret"), ticket, before, nil},
		"expired":         {s, ticket, until, ErrTicketExpired},
		"extended":        {s, strings.Replace(ticket, ":2", ":3", 1), until, ErrBadTicket},
		"new secret":      {openWith(t, "changed"), ticket, before, ErrBadTicket},
	} {
		if _, _, err := c.store.CheckTicket(c.ticket, c.now); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func FuzzTicket(f *testing.F) {
	s := openWith(f, "secret")
	issued := s.Ticket(s.owner, until)
	for _, seed := range []string{issued, strings.ToUpper(issued), "owner:+2000000000:", "::"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, ticket string) {
		if _, _, err := s.CheckTicket(ticket, until.Add(-time.Hour)); (err == nil) != (ticket == issued) {
			t.Fatalf("%q gives %v", ticket, err)
		}
	})
}
