package main

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// jwts compares one request as an end user sends it, with an identity provider's JWT, and as the server's own token does.
func (b *build) jwts() (plan, error) {
	const (
		withToken = "status, with a token"
		withJWT   = "status, with a JWT"
	)
	keysURL, signed, err := b.identityProvider()
	if err != nil {
		return plan{}, err
	}
	dir, err := b.folder()
	if err != nil {
		return plan{}, err
	}
	server, err := harness.Launch(harness.Options{
		Binary: b.binary, Data: dir, Token: rand.Text(),
		Args: []string{"--jwt-jwks-url", keysURL, "--jwt-issuer", "bench", "--jwt-audience", "turnlog"},
	})
	if err != nil {
		return plan{}, err
	}
	b.later(server.Kill)

	var created struct {
		ID string `json:"session_id"`
	}
	if err := server.Call(http.MethodPost, "/v1/sessions", nil, &created, "Authorization", "Bearer "+signed); err != nil {
		return plan{}, err
	}
	status := "/v1/sessions/" + created.ID + "/status"
	meters := []meter{
		b.latencyOf(withToken, getter(server, status)),
		b.latencyOf(withJWT, getter(server, status, "Authorization", "Bearer "+signed)),
	}
	return plan{meters, func() { b.atMost(b.ratio(withJWT, withToken), 1.2) }}, nil
}

// identityProvider publishes an RSA key on loopback, and returns a JWT that it signed.
func (b *bench) identityProvider() (keysURL, signed string, err error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return "", "", err
	}
	public, err := jwkset.NewJWKFromKey(key.Public(), jwkset.JWKOptions{})
	if err != nil {
		return "", "", err
	}
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(jwkset.JWKSMarshal{Keys: []jwkset.JWKMarshal{public.Marshal()}}) // The server's 503 tells of a failure.
	}))
	b.later(provider.Close)
	claims := jwt.MapClaims{"sub": "alice", "iss": "bench", "aud": "turnlog", "exp": time.Now().Add(24 * time.Hour).Unix()}
	signed, err = jwt.NewWithClaims(jwt.SigningMethodRS256, claims).SignedString(key)
	return provider.URL, signed, err
}
