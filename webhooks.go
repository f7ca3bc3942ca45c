package turnlog

import (
	"github.com/turnlog/turnlog/internal/webhook"
	"github.com/turnlog/turnlog/journal"
	"github.com/turnlog/turnlog/reader"
)

// Webhook is a receiver that is told of gates, turns and relays. docs/webhooks.md says what it gets, and when.
type Webhook struct {
	// Name is up to 64 letters, digits, _ and -. The store keeps the hook's place under it, and a new name starts from now.
	Name string
	// URL gets a POST for each event. It is treated as a secret.
	URL string
	// Format is "json", which is the default, "ntfy" or "slack".
	Format string
	// Events, such as "gate.opened", are the ones to send. If it is nil, all are sent.
	Events []string
	// Secret, if set, signs each message as Standard Webhooks specifies. It is "whsec_" and then base64.
	Secret string
	// Headers are added to each request.
	Headers map[string]string
}

// hooks are those that run, which on a read-only server none does.
func (o *Options) hooks() (configs []webhook.Config) {
	if o.ReadOnly {
		return nil
	}
	for _, hook := range o.Webhooks {
		configs = append(configs, webhook.Config(hook))
	}
	return configs
}

// startWebhooks comes before recovery, so that the turns which that ends are announced, and closes after the last turn has ended.
func (s *Server) startWebhooks() error {
	err := s.webhooks.Start(webhook.Options{Journal: s.journal, Describe: describeForHooks, PublicURL: s.opts.PublicURL, Log: s.log})
	if err == nil {
		s.onClose(func() error { s.webhooks.Close(); return nil })
	}
	return err
}

func describeForHooks(head journal.Head) (webhook.Session, error) {
	state, err := reader.StateOf(head)
	if err != nil {
		return webhook.Session{}, err
	}
	return webhook.Session{Title: state.Title, Owner: state.Owner, Agent: state.Agent}, nil
}
