package sse

import (
	"net/http"

	"github.com/turnlog/turnlog/internal/feed"
)

// Drain is Serve until there is nothing more to send, so that a test decides when each subscriber moves.
// With a translator it is ServeTranslated.
func (s *Subscription) Drain(w http.ResponseWriter, translate feed.Translator) error {
	fill := s.fill
	if translate != nil {
		fill = s.follower.translatedBy(translate)
	}
	for out := s.hub.senderTo(w, &http.Request{}); ; {
		if wait, open, err := out.pump(fill); wait != nil || !open {
			return err
		}
	}
}

// LimitCache shrinks the cache of a hub that is not in use yet.
func (h *Hub) LimitCache(bytes int) { h.cache.limit = bytes }
