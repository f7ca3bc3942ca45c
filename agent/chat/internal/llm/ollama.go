package llm

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/turnlog/turnlog/agent/internal/eventstream"
)

const (
	ollamaPort    = "11434"
	ollamaTimeout = 2 * time.Second
)

// OllamaWindow returns the tokens that Ollama gives the model, if it made the answer a, and otherwise 0.
// Ollama drops what does not fit and reports no error, but it lists each loaded model with its window.
func (c *Client) OllamaWindow(ctx context.Context, a *Answer) int {
	if !a.isOllama && c.url.Port() != ollamaPort {
		return 0
	}
	ctx, cancel := context.WithTimeout(ctx, ollamaTimeout)
	defer cancel()
	list := *c.url
	root, _, _ := strings.Cut(list.Path, "/v1/")
	list.Path, list.RawPath = root+"/api/ps", ""
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, list.String(), nil)
	if err != nil {
		return 0
	}
	req.Header = c.header.Clone()
	resp, err := c.http.Do(req)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	var loaded struct {
		Models []struct {
			Name   string
			Window int `json:"context_length"`
		}
	}
	_ = json.NewDecoder(io.LimitReader(resp.Body, eventstream.MaxEventBytes)).Decode(&loaded) // Then the window stays unknown.
	for _, m := range loaded.Models {
		if strings.EqualFold(m.Name, c.opts.Model) || strings.EqualFold(m.Name, c.opts.Model+":latest") {
			return max(m.Window, 0)
		}
	}
	return 0
}
