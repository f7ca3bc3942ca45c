package serve

import (
	"errors"

	"github.com/turnlog/turnlog/httpapi"
)

// OwnerFlags are the flags for an application's end users.
type OwnerFlags struct {
	JWTSecret   string `group:"End users" name:"jwt-secret" placeholder:"SECRET" help:"Accept JWTs signed with this HS256 secret. The variable keeps it out of the process list."`
	JWTKeysURL  string `group:"End users" name:"jwt-jwks-url" placeholder:"URL" help:"Accept JWTs signed with a key of this set. It needs an issuer and an audience."`
	JWTIssuer   string `group:"End users" name:"jwt-issuer" placeholder:"ISS" help:"Require this iss of every JWT."`
	JWTAudience string `group:"End users" name:"jwt-audience" placeholder:"AUD" help:"Require this aud of every JWT."`

	OwnerTurnsPerMinute    int   `group:"End users" default:"60" placeholder:"N" help:"Turns that each may start in a minute (${default})."`
	OwnerSessionsPerMinute int   `group:"End users" default:"60" placeholder:"N" help:"Sessions that each may make in a minute (${default})."`
	OwnerStreams           int   `group:"End users" default:"32" placeholder:"N" help:"Streams that each may have open (${default})."`
	OwnerTokensPerDay      int64 `group:"End users" placeholder:"N" help:"Model tokens that each may use in a day."`
	OwnerUploadBytesPerDay int64 `group:"End users" default:"1073741824" placeholder:"N" help:"Bytes that each may send in a day (${default})."`
}

func (f OwnerFlags) jwt() httpapi.JWTOptions {
	return httpapi.JWTOptions{Secret: f.JWTSecret, KeysURL: f.JWTKeysURL, Issuer: f.JWTIssuer, Audience: f.JWTAudience}
}

func (f OwnerFlags) quotas() httpapi.Quotas {
	return httpapi.Quotas{
		TurnsPerMinute: f.OwnerTurnsPerMinute, SessionsPerMinute: f.OwnerSessionsPerMinute, Streams: f.OwnerStreams,
		TokensPerDay: f.OwnerTokensPerDay, UploadBytesPerDay: f.OwnerUploadBytesPerDay,
	}
}

func (f OwnerFlags) check(hasToken bool) error {
	switch signed := f.JWTSecret != "" || f.JWTKeysURL != ""; {
	case signed && !hasToken:
		return errors.New("--jwt-secret and --jwt-jwks-url need --token too, or everyone without a JWT would be an admin")
	case f.JWTSecret != "" && len(f.JWTSecret) < 32:
		return errors.New("--jwt-secret or TURNLOG_JWT_SECRET must have 32 bytes or more")
	case f.JWTKeysURL != "" && (f.JWTIssuer == "" || f.JWTAudience == ""):
		return errors.New("--jwt-jwks-url needs --jwt-issuer and --jwt-audience")
	case !signed && f.JWTIssuer+f.JWTAudience != "":
		return errors.New("--jwt-issuer and --jwt-audience go with --jwt-secret or --jwt-jwks-url")
	case min(f.OwnerTurnsPerMinute, f.OwnerSessionsPerMinute, f.OwnerStreams) < 1 || f.OwnerUploadBytesPerDay < 1:
		return errors.New("--owner-turns-per-minute, --owner-sessions-per-minute, --owner-streams and --owner-upload-bytes-per-day must be 1 or more")
	case f.OwnerTokensPerDay < 0:
		return errors.New("--owner-tokens-per-day cannot be negative")
	}
	return nil
}
