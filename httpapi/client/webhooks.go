package client

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// Webhook is how one of the server's webhooks is doing. Its counts and times are since the server started.
type Webhook struct {
	Name   string   `json:"name"`
	Format string   `json:"format"`
	Events []string `json:"events"`
	Signed bool     `json:"signed"`

	Backlog   int    `json:"backlog"`       // messages that are not delivered yet
	More      bool   `json:"more,omitzero"` // the backlog is longer than has been counted
	Delivered uint64 `json:"delivered"`
	Failed    uint64 `json:"failed"`  // tries that were or will be repeated
	Dropped   uint64 `json:"dropped"` // messages that were given up

	LastDeliveredAt time.Time `json:"last_delivered_at,omitzero"`
	LastError       string    `json:"last_error,omitzero"` // It stays after the hook has recovered.
	LastErrorAt     time.Time `json:"last_error_at,omitzero"`
}

// Webhooks lists the server's webhooks.
func (c *Client) Webhooks(ctx context.Context) ([]Webhook, error) {
	reply, err := get[struct{ Webhooks []Webhook }](ctx, c, "/v1/webhooks")
	return reply.Webhooks, err
}

// TestWebhook has the server send one message. If the receiver does not accept it, the error has the code webhook_failed.
func (c *Client) TestWebhook(ctx context.Context, name string) error {
	return c.Do(ctx, http.MethodPost, "/v1/webhooks/"+url.PathEscape(name)+"/test", nil, nil)
}
