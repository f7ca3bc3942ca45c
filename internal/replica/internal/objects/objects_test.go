package objects

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	keyID  = "dummy-key-id"
	secret = "dummy-secret"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// setVariables leaves no AWS_* variable but these, which come in pairs.
func setVariables(t *testing.T, pairs ...string) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", t.TempDir())
	for pair := range slices.Chunk(pairs, 2) {
		t.Setenv(pair[0], pair[1])
	}
}

// service opens a bucket at a stand-in on loopback. The end-to-end tests have a real one.
func service(t *testing.T, handler http.HandlerFunc, pairs ...string) Store {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	bundle := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	setVariables(t, append([]string{
		"AWS_ENDPOINT_URL", server.URL + "/", "AWS_CA_BUNDLE", bundle, "AWS_REGION", "here", "AWS_ACCESS_KEY_ID", keyID, "AWS_SECRET_ACCESS_KEY", secret + "\r\n",
	}, pairs...)...)
	store, err := Open("S3://bucket//some/prefix/")
	must(t, err)
	return store
}

func TestAFolderIsPrivateAndNeverOverwrites(t *testing.T) {
	root, ctx := filepath.Join(t.TempDir(), "new", "replica"), t.Context()
	store, err := Open("file://" + root)
	must(t, err)
	must(t, store.Create(ctx, "log/1", []byte("first")))
	if err := store.Create(ctx, "log/1", []byte("second")); !errors.Is(err, ErrTaken) {
		t.Errorf("a second write got %v", err)
	}
	if data, err := store.Read(ctx, "log/1"); string(data) != "first" {
		t.Errorf("read %q: %v", data, err)
	}

	must(t, os.WriteFile(filepath.Join(root, ".draft-1"), []byte("left by a kill"), 0o600))
	store, err = Open(root)
	must(t, err)
	must(t, store.Create(ctx, "log/2", nil))
	must(t, store.Delete(ctx, "log/1", "log/never"))
	var found []string
	must(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, _ error) error {
		info, err := entry.Info()
		found = append(found, fmt.Sprintf("%s %o", name, info.Mode().Perm()))
		return err
	}))
	if want := []string{". 700", "log 700", "log/2 600"}; !slices.Equal(found, want) {
		t.Errorf("the folder has %q, want %q", found, want)
	}

	must(t, os.RemoveAll(root))
	if err := store.Create(ctx, "log/3", nil); err == nil || !strings.Contains(err.Error(), "has gone") {
		t.Errorf("a write to a folder that has gone got %v", err)
	}
}

func TestMistakesAreNamedWithoutTheirSecrets(t *testing.T) {
	good := []string{"AWS_ENDPOINT_URL", "http://127.0.0.1:1", "AWS_ACCESS_KEY_ID", keyID, "AWS_SECRET_ACCESS_KEY", secret}
	for _, c := range []struct{ location, name, value, want string }{
		{"https://" + secret + "@127.0.0.1/bucket", "AWS_REGION", "", "a folder or s3://"},
		{"s3:/bucket", "AWS_REGION", "", "a folder or s3://"},
		{"s3://id:" + secret + "@bucket", "AWS_REGION", "", "AWS_* variables"},
		{"s3://", "AWS_REGION", "", "bucket"},
		{"s3://bucket", "AWS_ENDPOINT_URL", "http://id:" + secret + "@127.0.0.1:1", "AWS_ENDPOINT_URL must be"},
		{"s3://bucket", "AWS_ENDPOINT_URL_S3", "127.0.0.1:1", "AWS_ENDPOINT_URL must be"},
		{"s3://bucket", "AWS_ACCESS_KEY_ID", "", "one is not set"},
		{"s3://bucket", "AWS_CA_BUNDLE", os.DevNull, "PEM certificates"},
	} {
		setVariables(t, append(good, c.name, c.value)...)
		if _, err := Open(c.location); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%+v got %v", c, err)
		}
	}
	// Open makes no request, so with this refusal there is no client that could ask a metadata service.
	setVariables(t, good[:2]...)
	if _, err := Open("s3://bucket"); err == nil || !strings.Contains(err.Error(), "has no keys") {
		t.Errorf("with no keys it got %v", err)
	}
}

func TestAServiceCannotEchoKeysIntoAnError(t *testing.T) {
	for _, layout := range []string{"%s", "<Error><Code>AccessDenied</Code><Message>%s</Message></Error>"} {
		store := service(t, func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, layout, r.Header)
		}, "AWS_SESSION_TOKEN", "dummy-token")
		_, readErr := store.Read(t.Context(), "log/1")
		errs := []error{readErr, store.Create(t.Context(), "log/1", nil), store.Delete(t.Context(), "log/1")}
		for _, err := range store.List(t.Context(), "log", 1) {
			errs = append(errs, err)
		}
		for _, err := range errs {
			if err == nil || !strings.Contains(err.Error(), "answered 400") || strings.Contains(err.Error(), "dummy") {
				t.Errorf("got %v", err)
			}
		}
		if want := []string{keyID, secret, "dummy-token"}; len(errs) != 4 || !slices.Equal(store.Secrets(), want) {
			t.Errorf("got %d errors, and the secrets %q", len(errs), store.Secrets())
		}
	}
}

func TestAServiceThatRefusesConditionsGetsPlainWrites(t *testing.T) {
	var requests []string
	store := service(t, func(w http.ResponseWriter, r *http.Request) {
		condition := r.Header.Get("If-None-Match")
		if requests = append(requests, r.URL.Path+condition); condition != "" {
			w.WriteHeader(http.StatusNotImplemented)
		}
	})
	must(t, store.Create(t.Context(), "log/1", []byte("a")))
	must(t, store.Create(t.Context(), "log/2", []byte("b")))
	if want := []string{"/bucket/some/prefix/log/1*", "/bucket/some/prefix/log/1", "/bucket/some/prefix/log/2"}; !slices.Equal(requests, want) {
		t.Errorf("got %q, want %q", requests, want)
	}
}

func TestKeysFromAProfile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "credentials")
	must(t, os.WriteFile(file, []byte("[backup]\r\naws_access_key_id = from-the-file\r\naws_secret_access_key = dummy\r\n"), 0o600))
	var signed string
	store := service(t, func(_ http.ResponseWriter, r *http.Request) { signed = r.Header.Get("Authorization") },
		"AWS_ACCESS_KEY_ID", "", "AWS_SECRET_ACCESS_KEY", "", "AWS_PROFILE", "backup", "AWS_SHARED_CREDENTIALS_FILE", file)
	must(t, store.Create(t.Context(), "log/1", nil))
	if !strings.Contains(signed, "from-the-file/") || !strings.Contains(signed, "/here/s3/") {
		t.Errorf("the request was signed with %q", signed)
	}
}

func TestAMistakeInAProfileIsNotQuoted(t *testing.T) {
	for _, line := range []string{"aws_secret_access_key " + secret, "= " + secret, "[" + secret} {
		file := filepath.Join(t.TempDir(), "credentials")
		must(t, os.WriteFile(file, []byte("[default]\naws_access_key_id = id\n"+line+"\n"), 0o600))
		store := service(t, func(http.ResponseWriter, *http.Request) {},
			"AWS_ACCESS_KEY_ID", "", "AWS_SECRET_ACCESS_KEY", "", "AWS_SHARED_CREDENTIALS_FILE", file)
		if err := store.Create(t.Context(), "log/1", nil); err == nil || strings.Contains(err.Error(), secret) || !strings.Contains(err.Error(), "AWS_PROFILE") {
			t.Errorf("got %v", err)
		}
	}
}
