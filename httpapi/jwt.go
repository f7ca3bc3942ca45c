package httpapi

import (
	"errors"

	"github.com/turnlog/turnlog/httpapi/internal/jwts"
)

// JWTOptions let end users in by a JWT, whose sub is their name as an owner. It must have an exp, and
// its metadata claim goes into the sessions that they make. The zero value accepts none.
type JWTOptions struct {
	// Secret is the key of the JWTs that the application signs with HS256. It has 32 bytes or more.
	Secret string
	// KeysURL is where an identity provider publishes its key set. It needs Issuer and Audience.
	KeysURL string
	// Issuer and Audience, if set, must be the iss and among the aud of every JWT.
	Issuer, Audience string
}

func (h *Handler) setUpJWTs() (err error) {
	if h.opts.JWT == (JWTOptions{}) {
		return nil
	}
	if h.opts.Token == "" {
		return errors.New("JWTs need a token too, or everyone without a JWT would be an admin")
	}
	h.jwts, err = jwts.New(jwts.Options(h.opts.JWT), h.opts.Log)
	return err
}

func (h *Handler) checkJWT(signed string) (identity, error) {
	claims, err := h.jwts.Verify(signed)
	if err != nil {
		return identity{}, err
	}
	if !isOwner(claims.Subject) {
		return identity{}, jwts.Refusal("the JWT's sub must be 1 to 255 bytes of text, with no NUL")
	}
	// No token's name has a colon, so a subject cannot pass for one in a gate's answer.
	caller := Caller{Name: "jwt:" + claims.Subject, Scope: Write, Owner: claims.Subject, EndUser: true}
	return identity{caller, claims.Expires, claims.Metadata}, nil
}
