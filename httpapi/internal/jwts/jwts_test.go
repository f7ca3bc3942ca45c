package jwts

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"
	"github.com/rs/zerolog"
)

const secret = "a secret of thirty-two bytes, or more"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// key is one of a provider's, or the secret.
type key struct {
	id      string
	method  jwt.SigningMethod
	private any
}

var shared = key{"", jwt.SigningMethodHS256, []byte(secret)}

func newKey(id string) key {
	return key{id, jwt.SigningMethodES256, must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
}

// sign makes a sound token, but for the changes. A nil removes a claim.
func (k key) sign(changes jwt.MapClaims) string {
	claims := jwt.MapClaims{"sub": "alice", "exp": time.Now().Add(time.Hour).Unix(), "iss": "id", "aud": []string{"other", "app"}, "jti": rand.Text()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	token := jwt.NewWithClaims(k.method, claims)
	if k.id != "" {
		token.Header["kid"] = k.id
	}
	return must(token.SignedString(k.private))
}

// provider is an identity provider on loopback, and a verifier that trusts it.
type provider struct {
	*Verifier
	t       *testing.T
	server  *httptest.Server
	keySet  atomic.Pointer[[]byte] // nil while it answers 500
	fetches atomic.Int64
}

func newProvider(t *testing.T, secret string, keys ...key) *provider {
	p := &provider{t: t}
	p.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		p.fetches.Add(1)
		if body := p.keySet.Load(); body != nil {
			_, _ = w.Write(*body)
		} else {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(p.server.Close)
	p.publish(keys...)
	p.Verifier = must(New(Options{secret, p.server.URL, "id", "app"}, zerolog.Nop()))
	return p
}

func (p *provider) publish(keys ...key) {
	set := jwkset.JWKSMarshal{Keys: []jwkset.JWKMarshal{{KTY: "of a kind to come"}}}
	for _, k := range keys {
		set.Keys = append(set.Keys, must(jwkset.NewJWKFromKey(k.private, jwkset.JWKOptions{Metadata: jwkset.JWKMetadataOptions{KID: k.id}})).Marshal())
	}
	p.keySet.Store(new(must(json.Marshal(set))))
}

// age makes the last fetch older.
func (p *provider) age(by time.Duration) {
	last := *p.keys.last.Load()
	last.ended = last.ended.Add(-by)
	p.keys.last.Store(&last)
}

func (p *provider) accepts(token string) {
	p.t.Helper()
	if claims, err := p.Verify(token); err != nil || claims.Subject != "alice" {
		p.t.Fatalf("got %v, %v, want alice", claims, err)
	}
}

func (p *provider) refuses(token, why string) {
	p.t.Helper()
	if _, err := p.Verify(token); !errors.As(err, new(Refusal)) || !strings.Contains(err.Error(), why) {
		p.t.Fatalf("got %v, want a refusal with %q", err, why)
	}
}

func (p *provider) cannotTell(token string) {
	p.t.Helper()
	if _, err := p.Verify(token); !errors.Is(err, ErrNoKeys) {
		p.t.Fatalf("got %v, want ErrNoKeys", err)
	}
}

func TestEachKindOfKeyAndEachFlaw(t *testing.T) {
	_, edwards, _ := ed25519.GenerateKey(nil)
	keys := []key{newKey("ec"), {"rsa", jwt.SigningMethodRS256, must(rsa.GenerateKey(rand.Reader, 2048))}, {"ed", jwt.SigningMethodEdDSA, edwards}}
	p := newProvider(t, secret, keys...)
	for _, k := range append(keys, shared, key{"", keys[0].method, keys[0].private}) {
		p.accepts(k.sign(nil))
		p.accepts(k.sign(jwt.MapClaims{"aud": "app", "nbf": time.Now().Add(clockSkew / 2).Unix()}))
		for _, flaw := range []struct {
			claim string
			value any
			why   string
		}{
			{"exp", time.Now().Add(-time.Second).Unix(), "expired"}, {"exp", time.Now().Add(-time.Hour).Unix(), "expired"},
			{"exp", nil, "lacks exp"}, {"exp", "soon", "malformed"}, {"nbf", time.Now().Add(time.Hour).Unix(), "not valid yet"},
			{"aud", "other", "another audience"}, {"aud", nil, "lacks"}, {"iss", "other", "another issuer"}, {"iss", nil, "lacks"},
			{"sub", 7, "malformed"}, {"metadata", "text", "malformed"}, {"padding", strings.Repeat("x", maxTokenBytes), "16 KiB"},
		} {
			p.refuses(k.sign(jwt.MapClaims{flaw.claim: flaw.value}), flaw.why)
		}
		alice, bob := strings.Split(k.sign(nil), "."), strings.Split(k.sign(jwt.MapClaims{"sub": "bob"}), ".")
		p.refuses(alice[0]+"."+alice[1]+"."+bob[2], "not signed")
		p.refuses(alice[0]+"."+alice[1]+".", "not signed")
	}
	p.refuses("a.b.c", "malformed")
}

func TestOnlyTheConfiguredKeysSign(t *testing.T) {
	genuine := newKey("k")
	public := must(x509.MarshalPKIXPublicKey(genuine.private.(*ecdsa.PrivateKey).Public()))
	unsigned := key{"k", jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType}
	wrong := []key{
		unsigned, newKey("k"), newKey("unknown"), newKey(""),
		{"k", jwt.SigningMethodHS256, public}, {"", jwt.SigningMethodHS256, []byte{}}, {"", jwt.SigningMethodHS512, []byte(secret)},
	}
	onlySecret := &provider{t: t, Verifier: must(New(Options{Secret: secret}, zerolog.Nop()))}
	onlySecret.accepts(shared.sign(nil))
	onlySecret.refuses(genuine.sign(nil), "not signed")
	onlyKeys := newProvider(t, "", genuine)
	onlyKeys.refuses(shared.sign(nil), "not signed")
	for _, p := range []*provider{onlySecret, onlyKeys, newProvider(t, secret, genuine)} {
		for _, k := range wrong {
			p.refuses(k.sign(nil), "not signed")
		}
	}
}

func TestKeyRotation(t *testing.T) {
	first, second := newKey("first"), newKey("second")
	p, old := newProvider(t, "", first), first.sign(nil)
	p.accepts(old)

	p.publish(first, second)
	p.age(fetchPause)
	p.accepts(second.sign(nil))
	p.accepts(old)

	p.publish(second)
	p.age(keysLifetime)
	p.refuses(old, "not signed") // though it was cached
	p.accepts(second.sign(nil))
}

func TestAKeyServerThatIsDown(t *testing.T) {
	known, next := newKey("known"), newKey("next")
	p := newProvider(t, secret)
	p.keySet.Store(nil)
	p.cannotTell(known.sign(nil))
	p.accepts(shared.sign(nil))

	p.publish(known)
	p.age(fetchPause)
	p.accepts(known.sign(nil))

	for _, fail := range []func(){
		func() { p.keySet.Store(new([]byte("<html>"))) },
		func() { p.keySet.Store(new([]byte(strings.Repeat(" ", maxKeysBytes) + `{"keys":[]}`))) },
		p.server.Close,
	} {
		fail()
		p.age(keysLifetime)
		p.accepts(known.sign(nil))
		p.cannotTell(next.sign(nil))
		p.refuses(newKey("known").sign(nil), "not signed")
	}
}

func TestUnknownKeysDoNotFloodTheProvider(t *testing.T) {
	p, start := newProvider(t, "", newKey("real")), time.Now()
	var callers sync.WaitGroup
	for i := range 100 {
		callers.Go(func() {
			if _, err := p.Verify(newKey(fmt.Sprint(i)).sign(nil)); !errors.As(err, new(Refusal)) {
				t.Errorf("got %v, want a refusal", err)
			}
		})
	}
	callers.Wait()
	if fetches, most := p.fetches.Load(), int64(1+time.Since(start)/fetchPause); fetches > most {
		t.Errorf("%d fetches, want at most %d", fetches, most)
	}
}

func TestTheCacheIsBoundedAndHoldsNothingPastItsExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &provider{t: t, Verifier: must(New(Options{Secret: secret}, zerolog.Nop()))}
		token := shared.sign(jwt.MapClaims{"metadata": map[string]any{"plan": "pro", "seats": 3, "gone": nil}})
		claims := must(p.Verify(token))
		if again := must(p.Verify(token)); again != claims || fmt.Sprint(claims.Metadata) != "map[plan:pro seats:3]" {
			t.Fatalf("got %p and then %p, with %v", claims, again, claims.Metadata)
		}
		time.Sleep(time.Hour)
		p.refuses(token, "expired")
		if p.accepts(shared.sign(nil)); len(p.cache.entries) != 1 {
			t.Fatal("an expired token is still kept")
		}

		const fit = maxCacheBytes / maxTokenBytes
		for i := range 2 * fit {
			p.cache.put(tokenHash{byte(i), byte(i >> 8)}, &verified{bytes: maxTokenBytes - entryBytes})
		}
		if len(p.cache.entries) > fit+1 || p.cache.bytes > maxCacheBytes {
			t.Fatalf("%d entries hold %d bytes", len(p.cache.entries), p.cache.bytes)
		}
	})
}
