package acp

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/turnlog/turnlog/agent"
	"github.com/turnlog/turnlog/internal/proc"
	"github.com/turnlog/turnlog/journal/event"
)

// canTake refuses an image that is only an address: the program would fetch or open it unasked.
func canTake(takes sdk.PromptCapabilities, block event.Block) bool {
	switch block.Type {
	case event.TextBlock:
		return true
	case event.ImageBlock:
		return takes.Image && len(block.Source.Data) > 0
	case event.AudioBlock:
		return takes.Audio
	case event.DocumentBlock:
		return takes.EmbeddedContext || len(block.Data) == 0
	}
	return false
}

func promptBlocks(takes sdk.PromptCapabilities, input []event.Block) ([]sdk.ContentBlock, error) {
	prompt := make([]sdk.ContentBlock, len(input))
	for i, block := range input {
		switch {
		case !canTake(takes, block):
			return nil, failure(fmt.Sprintf("The agent cannot take this input's %s block.", block.Type))
		case block.Type == event.ImageBlock:
			prompt[i] = sdk.ImageBlock(base64.StdEncoding.EncodeToString(block.Source.Data), block.MediaType)
		case block.Type == event.AudioBlock:
			prompt[i] = sdk.AudioBlock(base64.StdEncoding.EncodeToString(block.Data), block.MediaType)
		case block.Type == event.DocumentBlock && takes.EmbeddedContext:
			prompt[i] = sdk.ResourceBlock(resource(block))
		default:
			prompt[i] = sdk.TextBlock(block.Text)
		}
	}
	return prompt, nil
}

func resource(document event.Block) sdk.EmbeddedResourceResource {
	uri := "attachment:" + url.PathEscape(cmp.Or(document.Name, "document"))
	var mediaType *string
	if document.MediaType != "" {
		mediaType = &document.MediaType
	}
	if len(document.Data) == 0 {
		return sdk.EmbeddedResourceResource{TextResourceContents: &sdk.TextResourceContents{Uri: uri, MimeType: mediaType, Text: document.Text}}
	}
	blob := base64.StdEncoding.EncodeToString(document.Data)
	return sdk.EmbeddedResourceResource{BlobResourceContents: &sdk.BlobResourceContents{Uri: uri, MimeType: mediaType, Blob: blob}}
}

// mcpServers spells servers as ACP wants them: lists that are never null, and absolute paths.
// Those that are programs get moreEnv, since not every agent passes its own environment on.
func mcpServers(servers []agent.ToolServer, moreEnv []string) ([]sdk.McpServer, error) {
	wire := make([]sdk.McpServer, len(servers))
	for i, s := range servers {
		if s.URL != "" {
			headers := []sdk.HttpHeader{}
			for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
				headers = append(headers, sdk.HttpHeader{Name: name, Value: s.Headers[name]})
			}
			wire[i].Http = &sdk.McpServerHttpInline{Type: "http", Name: s.Name, Url: s.URL, Headers: headers}
			continue
		}
		program, err := proc.Spec{Command: s.Command}.Program()
		if err != nil {
			return nil, fmt.Errorf("MCP server %q: %w", s.Name, err)
		}
		env := []sdk.EnvVariable{}
		for _, entry := range slices.Concat(s.Env, moreEnv) {
			name, value, _ := strings.Cut(entry, "=")
			env = append(env, sdk.EnvVariable{Name: name, Value: value})
		}
		wire[i].Stdio = &sdk.McpServerStdio{Name: s.Name, Command: program, Args: s.Command[1:], Env: env}
	}
	return wire, nil
}

func usageOf(usage *sdk.Usage) event.Usage {
	if usage == nil {
		return event.Usage{}
	}
	count := func(n *int64) int { return int(max(0, *cmp.Or(n, new(int64)))) }
	return event.Usage{
		InputTokens: count(&usage.InputTokens), OutputTokens: count(&usage.OutputTokens),
		CacheReadTokens: count(usage.CachedReadTokens), CacheCreationTokens: count(usage.CachedWriteTokens),
		ReasoningTokens: count(usage.ThoughtTokens),
	}
}
