//go:build e2e && linux

package stock

import (
	"net/http"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// as returns the cell as a page of an origin sees it, whose user has a JWT.
func (c *cell) as(owner, origin string) *cell {
	claims := jwt.RegisteredClaims{Subject: owner, ExpiresAt: jwt.NewNumericDate(time.Now().Add(time.Hour))}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(jwtSecret))
	harness.Must(c.t, err)
	page := *c
	page.headers = map[string]string{"Authorization": "Bearer " + token, "Origin": origin}
	return &page
}

// Two users pick the same chat id. Node enforces no CORS; the example's test has a browser do that.
func (c *cell) keepsOwnersApart() view {
	alice, bob := c.as("alice", appOrigin), c.as("bob", appOrigin)
	hers := alice.open()
	alice.asks(hers, "rent")

	his := bob.join()
	c.equal("what another owner sees", his.settles().Items, []item{})
	bob.stop()
	c.equal("the state after another owner's stop", c.status().State, "waiting_on_gate")
	c.equal("the status for another origin", c.as("alice", "http://elsewhere.example").stop(), http.StatusForbidden)
	stranger := c.open()
	stranger.call("send", "Hello")
	c.contains("the error without a JWT", stranger.rests().Error, "unauthorized")

	c.equal("his messages", bob.echoes(his, "Mine").all("user"), []string{"Mine"})
	v := hers.decide()
	c.paid(v, "rent")
	if c.remote != nil {
		var told []string
		for _, header := range c.remote.requests() {
			told = append(told, header.Get("Turnlog-Owner")+header.Get("Authorization"))
		}
		c.equal("whom the remote agent was told of", told, []string{"alice", "bob", "alice"})
	}
	c.headers = alice.headers
	return v
}
