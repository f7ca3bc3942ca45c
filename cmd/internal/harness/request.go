package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// Open sends a request with the server's token, and returns the reply unread.
// A body that is not nil or a string is sent as JSON. Headers come in pairs.
func (s *Server) Open(ctx context.Context, method, path string, body any, headers ...string) (*http.Response, error) {
	var data []byte
	switch body := body.(type) {
	case nil:
	case string:
		data = []byte(body)
	default:
		var err error
		if data, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	r, err := http.NewRequestWithContext(ctx, method, s.URL+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if body != nil {
		r.Header.Set("Content-Type", "application/json")
	}
	if s.Token != "" {
		r.Header.Set("Authorization", "Bearer "+s.Token)
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return s.Client.Do(r)
}

// Reply is a response that has been read.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Do is [Server.Open] for a reply that ends, which it reads within [Patience].
func (s *Server) Do(method, path string, body any, headers ...string) (Reply, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	response, err := s.Open(ctx, method, path, body, headers...)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return Reply{response.StatusCode, response.Header, data}, err
}

// Call is [Server.Do] for a request that must succeed. It decodes the reply into out, unless that is nil.
func (s *Server) Call(method, path string, body, out any, headers ...string) error {
	reply, err := s.Do(method, path, body, headers...)
	switch {
	case err != nil:
		return err
	case reply.Status/100 != 2:
		return fmt.Errorf("%s %s: %d %s", method, path, reply.Status, reply.Body)
	case out == nil:
		return nil
	}
	return json.Unmarshal(reply.Body, out)
}
