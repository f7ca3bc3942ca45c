package serve

import (
	"crypto/tls"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// certificateAge is how long a loaded certificate is used before its files are read again.
const certificateAge = time.Minute

// certificate serves a key pair from files, and picks up a renewal without a restart.
type certificate struct {
	certFile, keyFile string
	log               zerolog.Logger

	mu     sync.Mutex
	pair   *tls.Certificate
	readAt time.Time
}

// load keeps the pair that it had if the files hold none, as in the middle of a renewal.
func (c *certificate) load() error {
	c.readAt = time.Now()
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("%w; --tls-cert and --tls-key must name a PEM certificate and its key", err)
	}
	c.pair = &pair
	return nil
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) >= certificateAge {
		if err := c.load(); err != nil {
			c.log.Error().Err(err).Msg("the certificate was not reloaded")
		}
	}
	return c.pair, nil
}
