package harness

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// Metrics scrapes the server. A key is a series as it is written, such as `turnlog_turns_total{outcome="done"}`.
func (s *Server) Metrics() (map[string]float64, error) {
	reply, err := s.Do(http.MethodGet, "/metrics", nil)
	if err != nil {
		return nil, err
	}
	if reply.Status != http.StatusOK {
		return nil, fmt.Errorf("GET /metrics: %d %s", reply.Status, reply.Body)
	}
	values := map[string]float64{}
	for line := range strings.Lines(string(reply.Body)) {
		if space := strings.LastIndexByte(line, ' '); space > 0 && line[0] != '#' {
			if values[line[:space]], err = strconv.ParseFloat(strings.TrimSpace(line[space:]), 64); err != nil {
				return nil, err
			}
		}
	}
	return values, nil
}
