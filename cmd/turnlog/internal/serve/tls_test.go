package serve

import (
	"crypto/x509"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestCertificateFollowsARenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder := t.TempDir()
		first := harness.NewCertificate(t, folder)
		files := &certificate{certFile: first.CertFile, keyFile: first.KeyFile}
		harness.Must(t, files.load())
		wantServed := func(when string, want harness.Certificate) {
			t.Helper()
			pair, err := files.get(nil)
			harness.Must(t, err)
			if _, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: want.Pool}); err != nil {
				t.Errorf("%s: %v", when, err)
			}
		}

		harness.Must(t, os.Remove(first.KeyFile))
		time.Sleep(certificateAge)
		wantServed("in the middle of a renewal", first)

		second := harness.NewCertificate(t, folder)
		time.Sleep(certificateAge)
		wantServed("after it", second)
	})
}
