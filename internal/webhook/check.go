package webhook

import (
	"context"
	"net"
	"net/http"
	"net/url"

	"github.com/turnlog/turnlog/internal/checkup"
)

// Try finds out whether a hook's receiver can be reached, and notifies nobody: it asks the server as a whole for its options.
func Try(ctx context.Context, c Config) []checkup.Finding {
	reached := checkup.Finding{Part: "receiver", Detail: `It answers. To send it a message, run "turnlog webhook test ` + c.Name + `".`}
	u, err := url.Parse(c.URL)
	if err == nil {
		err = reach(ctx, c, u)
	}
	if err != nil {
		reached.Outcome, reached.Detail, reached.Next = checkup.Broken, "No message could be sent: "+unreached(err).Error()+".", "Check its url, and that it runs."
		return []checkup.Finding{reached}
	}
	findings := []checkup.Finding{reached}
	if c.format() == formatJSON && c.Secret == "" {
		findings = append(findings, checkup.Finding{
			Part: "signature", Outcome: checkup.Warning, Detail: "Its messages are not signed, so the receiver cannot tell who sent them.", Next: "Set secret_env.",
		})
	}
	if u.Scheme == "http" && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
		findings = append(findings, checkup.Finding{
			Part: "address", Outcome: checkup.Warning, Detail: "Titles and commands cross the network unencrypted.", Next: "Use https://.",
		})
	}
	return findings
}

func reach(ctx context.Context, c Config, u *url.URL) error {
	r, err := newReceiver(c, nil)
	if err != nil {
		return err
	}
	defer r.close()
	request := &http.Request{Method: http.MethodOptions, URL: &url.URL{Scheme: u.Scheme, Host: u.Host, Opaque: "*"}}
	reply, err := r.client.Do(request.WithContext(ctx))
	if err != nil {
		return err
	}
	return reply.Body.Close()
}
