package client_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal/event"
)

// This starts a session and prints its answer once, however often the connection breaks.
func Example() {
	ctx := context.Background()
	c, err := client.New("http://127.0.0.1:8080", client.Options{RetryFor: 30 * time.Second})
	if err != nil {
		log.Fatal(err)
	}
	receipt, err := c.Create(ctx, "", []event.Block{event.Text("Hello")})
	if err != nil {
		log.Fatal(err)
	}
	for update, err := range c.Events(ctx, receipt.SessionID, 0, client.StreamOptions{}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(event.TextOf(update.Fresh))
		if update.Event != nil && update.Event.Type == event.SessionIdle {
			break
		}
	}
}
