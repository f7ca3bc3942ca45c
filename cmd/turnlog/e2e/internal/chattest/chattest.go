//go:build e2e

// Package chattest runs the turnlog binary with one chat agent, and plays its user.
package chattest

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"iter"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
)

// Key is the API key that the agent sends.
const Key = "dummy-key"

// Chat is a server with one session, whose stream is read by Until and Await.
type Chat struct {
	Seen []client.Update // all that has been read

	t       *testing.T
	ctx     context.Context
	server  *harness.Server
	client  *client.Client
	config  string
	session uuid.UUID
	next    func() (client.Update, error, bool)
}

// Start serves an agent that has these lines of TOML, which must give its url and model.
func Start(t *testing.T, settings string) *Chat {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	t.Cleanup(cancel)
	c := &Chat{t: t, ctx: ctx, config: filepath.Join(t.TempDir(), "turnlog.toml")}
	c.configure(settings)
	c.server = harness.Start(t, harness.Options{Args: []string{"--config", c.config}, Env: []string{"MODEL_KEY=" + Key}})

	var err error
	c.client, err = client.New(c.server.URL, client.Options{HTTP: c.server.Client})
	harness.Must(t, err)
	receipt, err := c.client.Create(ctx, "", nil)
	harness.Must(t, err)
	c.session = receipt.SessionID

	next, stop := iter.Pull2(c.client.Events(ctx, c.session, 0, client.StreamOptions{}))
	t.Cleanup(stop)
	c.next = next
	c.Await(event.SessionStarted) // From here on, no live frame is missed.
	return c
}

func (c *Chat) configure(settings string) {
	const agent = "[agents.chat]\nkind = 'chat'\nkey_env = 'MODEL_KEY'\nask_user = false\n"
	harness.Must(c.t, os.WriteFile(c.config, []byte(agent+settings), 0o600))
}

// Crash kills the server, starts it with these settings and restores the session.
func (c *Chat) Crash(settings string) {
	c.t.Helper()
	c.configure(settings)
	harness.Must(c.t, c.server.Restart())
	harness.Must(c.t, c.client.Restore(c.ctx, c.session))
}

// Address is the server's URL and the session's id, for another client.
func (c *Chat) Address() (url, session string) { return c.server.URL, c.session.String() }

// Say sends an input.
func (c *Chat) Say(text string, more ...event.Block) {
	c.t.Helper()
	_, err := c.client.Input(c.ctx, c.session, append([]event.Block{event.Text(text)}, more...))
	harness.Must(c.t, err)
}

// Image returns a small PNG to send.
func Image(t *testing.T) event.Block {
	var data bytes.Buffer
	harness.Must(t, png.Encode(&data, image.NewGray(image.Rect(0, 0, 8, 8))))
	return event.Block{Type: event.ImageBlock, MediaType: "image/png", Source: event.ImageSource{Data: data.Bytes()}}
}

// Answer answers a gate.
func (c *Chat) Answer(gate *event.Gate, action string) {
	c.t.Helper()
	harness.Must(c.t, c.client.Answer(c.ctx, c.session, gate.ID, event.GateResponse{Action: action}))
}

// Interrupt asks for the running turn to stop.
func (c *Chat) Interrupt() {
	c.t.Helper()
	_, err := c.client.Interrupt(c.ctx, c.session, false)
	harness.Must(c.t, err)
}

// Until reads on to the next update that matches. A turn that ends before it ends the test.
func (c *Chat) Until(match func(client.Update) bool) client.Update {
	c.t.Helper()
	for {
		update, err, _ := c.next()
		harness.Must(c.t, err)
		c.Seen = append(c.Seen, update)
		if match(update) {
			return update
		}
		if e := update.Event; e != nil && (e.Type == event.TurnDone || e.Type == event.TurnFailed || e.Type == event.TurnInterrupted) {
			c.t.Fatalf("the turn ended with %s: %+v %+v", e.Type, e.Err, e.Message)
		}
	}
}

// Await reads on to the next event of a type.
func (c *Chat) Await(want event.Type) *event.Event {
	c.t.Helper()
	return c.Until(func(u client.Update) bool { return u.Event != nil && u.Event.Type == want }).Event
}

// Stored returns the session's events of a type, from the journal.
func (c *Chat) Stored(want event.Type) (events []event.Event) {
	c.t.Helper()
	var page struct{ Events []struct{ Event event.Event } }
	harness.Must(c.t, c.server.Call("GET", "/v1/sessions/"+c.session.String()+"/journal?limit=1000", nil, &page))
	for _, entry := range page.Events {
		if entry.Event.Type == want {
			events = append(events, entry.Event)
		}
	}
	return events
}
