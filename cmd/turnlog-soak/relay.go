package main

import (
	"context"
	"net/http"
)

// passRelay opens a relay, has both agents join and the first take a turn, and closes it for retention to delete.
func (s *soak) passRelay(context.Context) error {
	var relay struct {
		ID          string `json:"relay_id"`
		Invitations []struct{ Code string }
	}
	if err := s.server.Call(http.MethodPost, "/relay/v1/relays", `{"title":"Soak","brief":"Plan it."}`, &relay); err != nil {
		return err
	}
	joined := make([]struct{ Token string }, len(relay.Invitations))
	for i, invitation := range relay.Invitations {
		if err := s.server.Call(http.MethodPost, "/relay/v1/redeem", map[string]string{"code": invitation.Code}, &joined[i]); err != nil {
			return err
		}
	}
	path := "/relay/v1/relays/" + relay.ID
	err := s.server.Call(http.MethodPost, path+"/turns", `{"request_id":"1","body":"A draft."}`, nil, "Authorization", "Bearer "+joined[0].Token)
	if err != nil {
		return err
	}
	s.done.relays.Add(1)
	return s.server.Call(http.MethodPost, path+"/close", nil, nil)
}
