//go:build e2e

package e2e

import (
	"crypto/tls"
	"net/http"
	"strings"
	"testing"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/journal/event"
)

func trustCertificate(t *testing.T, certificate harness.Certificate) *http.Client {
	c := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: certificate.Pool}, ForceAttemptHTTP2: true}}
	t.Cleanup(c.CloseIdleConnections)
	return c
}

func wantHTTP2(t *testing.T, s *harness.Server) {
	t.Helper()
	response, err := s.Open(t.Context(), http.MethodGet, "/healthz", nil)
	harness.Must(t, err)
	if response.Body.Close(); response.ProtoMajor != 2 || response.StatusCode != http.StatusOK {
		t.Errorf("the reply is %s %s", response.Proto, response.Status)
	}
}

// wantPromptStreams passes only if nothing holds frames back: it reads text from a turn that
// never ends, and then the last frame before a gate, which no later bytes push along.
func wantPromptStreams(t *testing.T, s *harness.Server) {
	t.Helper()
	user := newDemoUser(t, s)
	session := user.start("/slow 100000", event.TurnStarted)
	until, stop := user.follow(session)
	defer stop()
	for range 3 {
		until(isTokenDelta)
	}
	user.say(session, "/tool")
	_, err := user.Interrupt(user.ctx, session, false)
	harness.Must(t, err)
	gate := until(isEventOf(event.GateOpened)).Event.Gate
	harness.Must(t, user.Answer(user.ctx, session, gate.ID, event.GateResponse{Action: event.ActionApprove}))
	until(isEventOf(event.TurnDone))
}

func TestServeTLS(t *testing.T) {
	certificate := harness.NewCertificate(t, t.TempDir())
	s := harness.Start(t, harness.Options{Args: []string{"--tls-cert", certificate.CertFile, "--tls-key", certificate.KeyFile}})
	s.Client = trustCertificate(t, certificate)

	wantHTTP2(t, s)
	wantPromptStreams(t, s)
	if reply := runGreeting(t, s, "CURL_CA_BUNDLE="+certificate.CertFile); !strings.Contains(reply, "session_id") {
		t.Errorf("the curl line gave %s", reply)
	}

	user := newDemoUser(t, s)
	until, stop := user.follow(user.start("/slow 100000", event.TurnStarted))
	defer stop()
	until(isTokenDelta)
	harness.Must(t, s.Stop())
	until(isEventOf(event.TurnInterrupted))
}
