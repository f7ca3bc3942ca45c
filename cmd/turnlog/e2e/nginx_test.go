//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog/e2e/internal/browser"
	"github.com/turnlog/turnlog/journal/event"
)

// nginxMain runs a server block as a single process that writes only in its own folder.
const nginxMain = `daemon off; master_process off; pid nginx.pid;
events {}
http {
access_log off;
client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
%s
}`

// startNginx puts nginx, set up as in the manual but for addresses and file names, in front of s.
// It returns a stand-in for s whose requests go through it.
func startNginx(t *testing.T, s *harness.Server) *harness.Server {
	t.Helper()
	nginx, folder := harness.Program(t, "nginx"), t.TempDir()
	certificate := harness.NewCertificate(t, folder)
	addr, err := harness.FreeAddr()
	harness.Must(t, err)

	_, block, _ := strings.Cut(readManual(t, "operations.md"), "```nginx\n")
	block, _, _ = strings.Cut(block, "```")
	for written, here := range map[string]string{
		"listen 443":                "listen " + addr,
		"127.0.0.1:8080":            s.Addr,
		"/etc/ssl/turnlog/cert.pem": certificate.CertFile,
		"/etc/ssl/turnlog/key.pem":  certificate.KeyFile,
	} {
		if !strings.Contains(block, written) {
			t.Fatalf("the manual's config lacks %q", written)
		}
		block = strings.ReplaceAll(block, written, here)
	}
	harness.Must(t, os.WriteFile(filepath.Join(folder, "nginx.conf"), fmt.Appendf(nil, nginxMain, block), 0o600))

	cmd := harness.Command(nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr")
	cmd.Stderr = t.Output()
	harness.Must(t, cmd.Start())
	t.Cleanup(func() {
		harness.Must(t, cmd.Process.Signal(syscall.SIGTERM))
		harness.Must(t, cmd.Wait())
	})

	_, port, _ := net.SplitHostPort(addr)
	front := &harness.Server{Options: s.Options, URL: "https://localhost:" + port, Client: trustCertificate(t, certificate)}
	harness.Eventually(t, "nginx", func() bool { return front.Call(http.MethodGet, "/readyz", nil, nil) == nil })
	return front
}

func TestNginx(t *testing.T) {
	s := harness.Start(t, harness.Options{Token: "a-secret-behind-nginx", Args: []string{"--trusted-proxy=127.0.0.1"}})
	front := startNginx(t, s)
	wantHTTP2(t, front)

	t.Run("console", func(t *testing.T) { nginxConsole(t, front) })
	t.Run("MCP", func(t *testing.T) { nginxMCP(t, front) })
	t.Run("streams", func(t *testing.T) { wantPromptStreams(t, front) })
	t.Run("a stream rides through a restart", func(t *testing.T) {
		user := newDemoUser(t, front)
		until, stop := user.follow(user.start("/slow 100000", event.TurnStarted))
		defer stop()
		until(isTokenDelta)
		harness.Must(t, s.Restart())
		until(isEventOf(event.TurnInterrupted))
	})
	t.Run("an import past nginx's default limit", func(t *testing.T) {
		user := newDemoUser(t, front)
		session := user.start(strings.Repeat("x", 800_000), event.TurnDone)
		body, err := user.Export(user.ctx, session)
		harness.Must(t, err)
		defer body.Close()
		export, err := io.ReadAll(body)
		harness.Must(t, err)
		harness.Must(t, user.Delete(user.ctx, session))
		_, err = user.Import(user.ctx, bytes.NewReader(export))
		harness.Must(t, err)
	})
}

func nginxConsole(t *testing.T, front *harness.Server) {
	tab := browser.Open(t, "about:blank")
	_, err := chromedp.Call(tab.Ctx, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true})
	harness.Must(t, err)
	tab.Do(chromedp.Navigate(strings.Replace(front.URL, "localhost", "127.0.0.1", 1)))
	tab.SignIn(front.Token)
	tab.Compose("/slow 100000")
	tab.Mentions("body", "c0 c1 c2")
	tab.Click("Stop")
	tab.Compose("/ask")
	tab.Click("blue")
	tab.Mentions(browser.Answers, "tool said: blue")

	// A browser that sends no Sec-Fetch-Site is judged by Origin and Host.
	login, err := front.Do(http.MethodPost, "/v1/login", map[string]string{"token": front.Token}, "Origin", front.URL)
	harness.Must(t, err)
	if cookie := login.Header.Get("Set-Cookie"); !strings.Contains(cookie, "Secure") {
		t.Errorf("signing in gave %d and the cookie %q", login.Status, cookie)
	}
}

func nginxMCP(t *testing.T, front *harness.Server) {
	var relay struct {
		Invitations []struct{ Code, Instructions string }
	}
	harness.Must(t, front.Call(http.MethodPost, "/relay/v1/relays", `{"title":"Behind nginx","brief":"Plan it."}`, &relay))
	if text := relay.Invitations[0].Instructions; !strings.Contains(text, front.URL+"/relay/v1/") {
		t.Errorf("the invitation does not point at the proxy:\n%s", text)
	}
	var joined [2]struct{ Token string }
	for i, invitation := range relay.Invitations {
		outsider := &harness.Server{URL: front.URL, Client: front.Client}
		harness.Must(t, outsider.Call(http.MethodPost, "/relay/v1/redeem", map[string]string{"code": invitation.Code}, &joined[i]))
	}

	call := func(token, tool string, arguments map[string]any) string {
		bearer := &oauth2.Transport{Base: front.Client.Transport, Source: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})}
		transport := &mcp.StreamableClientTransport{Endpoint: front.URL + "/relay/v1/mcp", HTTPClient: &http.Client{Transport: bearer}}
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), transport, nil)
		harness.Must(t, err)
		defer session.Close()
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
		harness.Must(t, err)
		return result.Content[0].(*mcp.TextContent).Text
	}
	sent := call(joined[0].Token, "submit_turn", map[string]any{"request_id": "1", "body": "through the proxy"})
	if read := call(joined[1].Token, "get_messages", map[string]any{}); !strings.Contains(read, "through the proxy") {
		t.Errorf("the turn gave %s, and its peer read %s", sent, read)
	}
}
