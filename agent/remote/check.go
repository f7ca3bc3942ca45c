package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/turnlog/turnlog/agent/internal/endpoint"
	"github.com/turnlog/turnlog/internal/checkup"
)

// Check asks the route which methods it takes, which runs no turn. It is for "turnlog doctor".
func (a *Agent) Check(ctx context.Context) []checkup.Finding {
	finding := a.checkRoute(ctx)
	finding.Part = "route"
	return []checkup.Finding{finding}
}

func (a *Agent) checkRoute(ctx context.Context) checkup.Finding {
	req, err := http.NewRequestWithContext(ctx, http.MethodOptions, a.url.String(), nil)
	if err != nil {
		return unreachable.broken(endpoint.WithoutURL(err).Error())
	}
	req.Header, req.Host = a.header, a.header.Get("Host")
	resp, err := a.client.Do(req)
	if _, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err); isUntrusted {
		return untrusted.broken(endpoint.WithoutURL(err).Error())
	} else if err != nil {
		return unreachable.broken(endpoint.WithoutURL(err).Error())
	}
	defer resp.Body.Close()

	status, allowed := resp.StatusCode, strings.Join(resp.Header.Values("Allow"), ", ")
	switch {
	case strings.Contains(strings.ToUpper(allowed), http.MethodPost):
		return checkup.Finding{Detail: "takes POST; no turn was run"}
	case status/100 == 3:
		return refusal(status).broken(resp.Header.Get("Location"))
	case status == http.StatusUnauthorized, status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout:
		return refusal(status).broken("")
	case status/100 == 2 && allowed == "" && !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html"):
		return checkup.Finding{Detail: "answers; no turn was run"}
	}
	// Some frameworks say of any method without a handler that there is no such route.
	return checkup.Finding{
		Outcome: checkup.Warning, Words: allowed, Next: "Check the URL and the headers by sending a message.",
		Detail: fmt.Sprintf("The server runs, but its answer to OPTIONS (HTTP %d) does not show a route that takes POST", status),
	}
}

func (d diagnosis) broken(words string) checkup.Finding {
	return checkup.Finding{Outcome: checkup.Broken, Detail: d.cause, Words: words, Next: d.next}
}
