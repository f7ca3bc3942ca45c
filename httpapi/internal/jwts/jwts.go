// Package jwts verifies the JWTs of end users. It has no goroutine: keys are fetched by the requests that need them.
package jwts

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/rs/zerolog"
)

const (
	minSecretBytes = 32
	maxTokenBytes  = 16 << 10
	// clockSkew is how far ahead the signer's clock may be. It forgives an early nbf, and never a past exp.
	clockSkew = time.Minute
)

// publicMethods are those of a key set. Its keys are public, so none of them may serve as an HMAC's secret.
var publicMethods = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}

// ErrNoKeys says that a token could not be judged, because the key server does not answer.
var ErrNoKeys = errors.New("the key server does not answer")

// Refusal is why a token was refused. It holds nothing of the token.
type Refusal string

func (r Refusal) Error() string { return string(r) }

const errExpired = Refusal("the JWT has expired")

// refusals is searched in order.
var refusals = []struct {
	cause error
	Refusal
}{
	{jwt.ErrTokenMalformed, "the JWT is malformed, or a claim has the wrong type"},
	{jwt.ErrTokenExpired, errExpired},
	{jwt.ErrTokenNotValidYet, "the JWT is not valid yet"},
	{jwt.ErrTokenRequiredClaimMissing, "the JWT lacks exp, or the iss or aud that the server asks for"},
	{jwt.ErrTokenInvalidIssuer, "the JWT is from another issuer"},
	{jwt.ErrTokenInvalidAudience, "the JWT is for another audience"},
}

// Options say whose tokens to accept.
type Options struct{ Secret, KeysURL, Issuer, Audience string }

func (o Options) check() error {
	switch keys, err := url.Parse(o.KeysURL); {
	case o.Secret == "" && o.KeysURL == "":
		return errors.New("a JWT's issuer and audience go with a secret or a key set's URL")
	case o.Secret != "" && len(o.Secret) < minSecretBytes:
		return fmt.Errorf("the JWT secret must have %d bytes or more", minSecretBytes)
	case o.KeysURL == "":
		return nil
	case err != nil || keys.Host == "" || (keys.Scheme != "https" && keys.Scheme != "http"):
		return errors.New("the JWT key set must have a URL such as https://id.example/.well-known/jwks.json")
	case o.Issuer == "" || o.Audience == "":
		return errors.New("a JWT key set needs an issuer and an audience, since its keys also sign for other applications")
	}
	return nil
}

// Claims are what a valid token says. They are shared, and must not be modified.
type Claims struct {
	Subject  string
	Expires  time.Time
	Metadata map[string]string
}

// Verifier is safe for concurrent use.
type Verifier struct {
	parser *jwt.Parser
	secret []byte
	keys   *keyServer // nil without Options.KeysURL
	cache  cache
}

// New returns a verifier. It makes no request, so a key server that is down does not stop a start.
func New(opts Options, log zerolog.Logger) (*Verifier, error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	v, methods := &Verifier{secret: []byte(opts.Secret)}, []string{}
	if opts.Secret != "" {
		methods = append(methods, jwt.SigningMethodHS256.Name)
	}
	if opts.KeysURL != "" {
		v.keys, methods = newKeyServer(opts.KeysURL, log), append(methods, publicMethods...)
	}
	rules := []jwt.ParserOption{jwt.WithValidMethods(methods), jwt.WithExpirationRequired(), jwt.WithLeeway(clockSkew), jwt.WithIssuer(opts.Issuer)}
	if opts.Audience != "" {
		rules = append(rules, jwt.WithAudience(opts.Audience))
	}
	v.parser = jwt.NewParser(rules...)
	return v, nil
}

// Resembles reports whether a credential has the three parts of a JWT.
func Resembles(credential string) bool { return strings.Count(credential, ".") == 2 }

// Verify returns a token's claims. Its error is a [Refusal] or [ErrNoKeys].
func (v *Verifier) Verify(token string) (*Claims, error) {
	if len(token) > maxTokenBytes {
		return nil, Refusal("the JWT must be at most 16 KiB")
	}
	hash := sha256.Sum256([]byte(token))
	known := v.cache.get(hash)
	if known == nil || (known.keys != nil && known.keys != v.keys.current().keys) {
		var err error
		if known, err = v.parse(token); err != nil {
			return nil, err
		}
		v.cache.put(hash, known)
	}
	if !time.Now().Before(known.Expires) {
		return nil, errExpired
	}
	return &known.Claims, nil
}

// verified is a token whose signature and claims were sound.
type verified struct {
	Claims
	keys  *keySet // the set that held its key; nil if the secret signed it
	bytes int     // of the token
}

func (v *Verifier) parse(token string) (*verified, error) {
	var claims struct {
		jwt.RegisteredClaims
		Metadata map[string]json.RawMessage `json:"metadata"`
	}
	var used *fetch
	key := func(t *jwt.Token) (any, error) {
		if t.Method == jwt.SigningMethodHS256 {
			return v.secret, nil
		}
		if used == nil {
			used = v.keys.current()
		}
		if used.keys == nil {
			return nil, ErrNoKeys
		}
		return used.keys.find(t)
	}
	_, err := v.parser.ParseWithClaims(token, &claims, key)
	if used != nil && lacksKey(err) { // The provider may have a new one.
		used = v.keys.refetch()
		if _, err = v.parser.ParseWithClaims(token, &claims, key); used.failed && errors.Is(err, jwt.ErrTokenUnverifiable) {
			return nil, ErrNoKeys
		}
	}
	if err != nil {
		return nil, refusalOf(err)
	}
	known := &verified{Claims: Claims{claims.Subject, claims.ExpiresAt.Time, textsOf(claims.Metadata)}, bytes: len(token)}
	if used != nil {
		known.keys = used.keys
	}
	return known, nil
}

func lacksKey(err error) bool {
	return errors.Is(err, jwt.ErrTokenUnverifiable) || errors.Is(err, jwt.ErrTokenSignatureInvalid)
}

func refusalOf(err error) Refusal {
	for _, known := range refusals {
		if errors.Is(err, known.cause) {
			return known.Refusal
		}
	}
	return "the JWT is not signed with a key and an algorithm that the server accepts"
}

// textsOf keeps a value that is no string as its JSON, and drops a null.
func textsOf(values map[string]json.RawMessage) map[string]string {
	texts := make(map[string]string, len(values))
	for key, value := range values {
		var text *string
		if json.Unmarshal(value, &text) != nil {
			texts[key] = string(value)
		} else if text != nil {
			texts[key] = *text
		}
	}
	return texts
}
