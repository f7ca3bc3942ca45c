package client

import (
	"context"
	"io"
	"net/http"

	"github.com/google/uuid"
)

// Export returns a session as JSON Lines, which [Client.Import] takes. The caller must close it.
func (c *Client) Export(ctx context.Context, session uuid.UUID) (io.ReadCloser, error) {
	body, _, err := c.download(ctx, sessionPath(session, "/export"))
	return body, err
}

// ExportMarkdown returns a session as a document to read. The caller must close it.
func (c *Client) ExportMarkdown(ctx context.Context, session uuid.UUID) (io.ReadCloser, error) {
	body, _, err := c.download(ctx, sessionPath(session, "/export?format=markdown"))
	return body, err
}

// Backup returns a consistent copy of the whole store, and its size or -1. The caller must close it.
func (c *Client) Backup(ctx context.Context) (store io.ReadCloser, size int64, err error) {
	return c.download(ctx, "/v1/backup")
}

// Metrics returns the server's metrics in Prometheus's text format. The caller must close it.
func (c *Client) Metrics(ctx context.Context) (io.ReadCloser, error) {
	body, _, err := c.download(ctx, "/metrics")
	return body, err
}

func (c *Client) download(ctx context.Context, path string) (io.ReadCloser, int64, error) {
	resp, err := c.send(ctx, http.MethodGet, path, http.Header{}, nil)
	if err != nil {
		return nil, 0, err
	}
	return resp.Body, resp.ContentLength, nil
}

// Import loads an export, all or nothing, and returns its session's id.
func (c *Client) Import(ctx context.Context, export io.Reader) (uuid.UUID, error) {
	header := http.Header{"Content-Type": {"application/x-ndjson"}}
	resp, err := c.send(ctx, http.MethodPost, "/v1/import", header, io.NopCloser(export))
	if err != nil {
		return uuid.Nil, err
	}
	var receipt Receipt
	err = decode(resp, &receipt)
	return receipt.SessionID, err
}
