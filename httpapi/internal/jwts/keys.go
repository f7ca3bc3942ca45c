package jwts

import (
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
	"github.com/rs/zerolog"
)

const (
	// keysLifetime is how long a key that the provider has withdrawn can go on being accepted.
	keysLifetime = 5 * time.Minute
	// fetchPause keeps tokens that name unknown keys from flooding the provider.
	fetchPause   = time.Second
	fetchTimeout = 5 * time.Second
	maxKeysBytes = 1 << 20
)

// keyServer is an identity provider's key set. While that is down, the last keys hold.
type keyServer struct {
	url    string
	client *http.Client
	log    zerolog.Logger

	fetching sync.Mutex
	last     atomic.Pointer[fetch]
}

// fetch is the outcome of asking for the keys.
type fetch struct {
	ended  time.Time
	failed bool
	keys   *keySet // of the last fetch that succeeded; nil if none has
}

type keySet struct{ find jwt.Keyfunc }

func newKeyServer(url string, log zerolog.Logger) *keyServer {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	s := &keyServer{url: url, client: &http.Client{Transport: limitedBodies{transport}}, log: log}
	s.last.Store(&fetch{})
	return s
}

// current renews keys that are old. Only one caller waits for that; the others go on with what there is.
func (s *keyServer) current() *fetch {
	if time.Since(s.last.Load().ended) >= keysLifetime && s.fetching.TryLock() {
		defer s.fetching.Unlock()
		s.fetch()
	}
	return s.last.Load()
}

// refetch returns keys that are as new as fetchPause allows.
func (s *keyServer) refetch() *fetch {
	s.fetching.Lock()
	defer s.fetching.Unlock()
	s.fetch()
	return s.last.Load()
}

func (s *keyServer) fetch() {
	last := s.last.Load()
	if time.Since(last.ended) < fetchPause {
		return
	}
	keys, err := s.download()
	if err != nil {
		s.log.Warn().Err(err).Msg("the JWT key set was not fetched; the keys that are known still hold")
		keys = last.keys
	}
	s.last.Store(&fetch{time.Now(), err != nil, keys})
}

func (s *keyServer) download() (*keySet, error) {
	storage, err := jwkset.NewStorageFromHTTP(s.url, jwkset.HTTPClientStorageOptions{
		Client: s.client, HTTPTimeout: fetchTimeout,
		ValidateOptions: jwkset.JWKValidateOptions{SkipAll: true}, // One key's odd certificate must not spoil the set.
	})
	if err != nil {
		return nil, err
	}
	keys, err := keyfunc.New(keyfunc.Options{Storage: storage, UseWhitelist: []jwkset.USE{jwkset.UseSig, ""}})
	if err != nil {
		return nil, err
	}
	return &keySet{keys.Keyfunc}, nil
}

type limitedBodies struct{ http.RoundTripper }

// RoundTrip implements [http.RoundTripper].
func (t limitedBodies) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxKeysBytes)
	}
	return response, err
}
