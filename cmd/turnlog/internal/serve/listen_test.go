package serve

import (
	"crypto/x509"
	"net"
	"testing"
)

func TestLocalURL(t *testing.T) {
	names := []string{"*.turnlog.example", "turnlog.example", "other.example"}
	for _, c := range []struct {
		ip   string
		leaf *x509.Certificate
		want string
	}{
		{"127.0.0.1", nil, "http://127.0.0.1:8080"},
		{"::1", nil, "http://[::1]:8080"},
		{"::", nil, "http://127.0.0.1:8080"},
		{"::", &x509.Certificate{DNSNames: names}, "https://turnlog.example:8080"},
		{"::", &x509.Certificate{DNSNames: names, IPAddresses: []net.IP{{127, 0, 0, 1}}}, "https://127.0.0.1:8080"},
	} {
		if got := localURL(&net.TCPAddr{IP: net.ParseIP(c.ip), Port: 8080}, c.leaf); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
