package serve

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"

	"github.com/turnlog/turnlog/httpapi"
)

// listen takes the address. Connections wait there until the store is recovered and served.
func (s *server) listen() error {
	var leaf *x509.Certificate
	if s.TLSCert != "" {
		files := &certificate{certFile: s.TLSCert, keyFile: s.TLSKey, log: s.log}
		if err := files.load(); err != nil {
			return err
		}
		s.tls, leaf = &tls.Config{GetCertificate: files.get}, files.pair.Leaf
	}
	// A handler with no store is enough to check the access flags and to judge the address.
	access, err := httpapi.NewReadOnly(nil, httpapi.Options{Token: s.Token, AllowedHosts: s.AllowHost, AllowedOrigins: s.AllowOrigin, MaxBodyBytes: s.MaxBodyBytes})
	if err != nil {
		return err
	}
	s.listener, err = httpapi.Listen(s.Addr, access, httpapi.ListenOptions{InsecurePublicBind: s.InsecurePublicBind})
	if err != nil {
		return s.explainListen(err)
	}
	s.url = localURL(s.listener.Addr().(*net.TCPAddr), leaf)
	return nil
}

func (s *server) explainListen(err error) error {
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%s is in use; stop the program that has it, or choose another port with --addr", s.Addr)
	case errors.As(err, &httpapi.PublicBindWithoutAuthError{}):
		return fmt.Errorf("%w; set --token, or pass --insecure-public-bind if something else guards it", err)
	default:
		return fmt.Errorf("%w; choose another address with --addr", err)
	}
}

// localURL says how a client on this machine reaches addr. With a certificate, it uses a name that is in it.
func localURL(addr *net.TCPAddr, leaf *x509.Certificate) string {
	scheme, host := "http://", addr.IP.String()
	if addr.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	if leaf != nil {
		scheme = "https://"
		for _, name := range leaf.DNSNames {
			if leaf.VerifyHostname(host) != nil && !strings.HasPrefix(name, "*") {
				host = name
			}
		}
	}
	return scheme + net.JoinHostPort(host, strconv.Itoa(addr.Port))
}
