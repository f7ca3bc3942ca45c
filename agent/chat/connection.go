package chat

import (
	"context"
	"encoding/json"
	"time"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/agent/internal/mcpclient"
)

type connection struct{ *mcpclient.Conn }

func (c connection) call(ctx context.Context, name string, input json.RawMessage, timeout time.Duration) agent.Result {
	return c.Call(ctx, name, input, timeout)
}
