package serve

import (
	"fmt"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/turnlog/turnlog/httpapi"
)

const jwtSecret = "thirty-two-bytes-or-more-for-the-tests"

func parse(line string) (*Command, error) {
	var cli struct {
		Serve Command `cmd:""`
	}
	_, err := kong.Must(&cli, kong.DefaultEnvars("TURNLOG")).Parse(strings.Fields("serve " + line))
	return &cli.Serve, err
}

func TestTheFlagsForEndUsers(t *testing.T) {
	t.Setenv("TURNLOG_JWT_SECRET", jwtSecret)
	t.Setenv("TURNLOG_JWT_JWKS_URL", "http://127.0.0.1:1/keys")
	c, err := parse("--token t --jwt-issuer id --jwt-audience app --owner-tokens-per-day 5 --owner-streams 4 --owner-sessions-per-minute 3")
	if err != nil {
		t.Fatal(err)
	}
	if want := (httpapi.JWTOptions{Secret: jwtSecret, KeysURL: "http://127.0.0.1:1/keys", Issuer: "id", Audience: "app"}); c.jwt() != want {
		t.Errorf("got %+v, want %+v", c.jwt(), want)
	}
	if want := (httpapi.Quotas{TurnsPerMinute: 60, SessionsPerMinute: 3, Streams: 4, TokensPerDay: 5, UploadBytesPerDay: 1 << 30}); c.quotas() != want {
		t.Errorf("got %+v, want %+v", c.quotas(), want)
	}
}

func TestMistakesInTheFlagsForEndUsers(t *testing.T) {
	for line, want := range map[string]string{
		"--jwt-secret " + jwtSecret:                                   "need --token",
		"--token t --jwt-secret short":                                "32 bytes",
		"--token t --jwt-jwks-url http://127.0.0.1:1 --jwt-issuer id": "needs --jwt-issuer and --jwt-audience",
		"--token t --jwt-audience app":                                "go with",
		"--owner-turns-per-minute 0":                                  "1 or more",
		"--owner-tokens-per-day=-1":                                   "negative",
		"--drain-timeout=-1s":                                         "negative",
	} {
		if _, err := parse(line); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}
