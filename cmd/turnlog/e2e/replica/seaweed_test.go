//go:build e2e

// Package replica tests the built binary's replica against SeaweedFS, a real S3 service.
package replica

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

const (
	bucket    = "turnlog"
	keyID     = "dummy-key-id"
	secretKey = "dummy-secret-key"
)

// seaweed is a SeaweedFS with all its listeners on loopback, which can be killed and started again.
type seaweed struct {
	program, dir string
	addr         string // of its S3 service
	args         []string
	cmd          *exec.Cmd
	client       *minio.Client
}

func startSeaweed(t *testing.T) *seaweed {
	w := &seaweed{program: harness.Program(t, "weed")}
	var err error
	w.dir, err = os.MkdirTemp("", "weed") // A test's own folder makes too long a path for a socket.
	harness.Must(t, err)
	t.Cleanup(func() {
		w.kill()
		if log, _ := os.ReadFile(filepath.Join(w.dir, "log")); t.Failed() {
			t.Logf("SeaweedFS's log ends:\n%s", log[max(0, len(log)-4<<10):])
		}
		_ = os.RemoveAll(w.dir)
	})
	users := fmt.Sprintf(`{"identities":[{"name":"test","credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Admin","Read","List","Write"]}]}`, keyID, secretKey)
	harness.Must(t, os.WriteFile(filepath.Join(w.dir, "users.json"), []byte(users), 0o600))
	w.args = []string{
		"-logtostderr", "server", "-dir=" + w.dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0", "-filer.localSocket=" + w.dir + "/filer.sock",
		"-s3", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0", "-s3.config=users.json", "-s3.localSocket=" + w.dir + "/s3.sock",
	}
	taken := map[string]bool{"": true}
	for _, name := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc", "s3.port"} {
		for w.addr = ""; taken[w.addr]; {
			w.addr, err = harness.FreeAddr()
			harness.Must(t, err)
		}
		taken[w.addr] = true
		_, port, _ := net.SplitHostPort(w.addr)
		w.args = append(w.args, "-"+name+"="+port)
		if part, isGRPC := strings.CutSuffix(name, ".port.grpc"); isGRPC { // No flag moves its socket, which a kill leaves.
			t.Cleanup(func() { _ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%s.sock", part, port)) })
		}
	}
	w.client, err = minio.New(w.addr, &minio.Options{Creds: credentials.NewStaticV4(keyID, secretKey, ""), Region: "us-east-1", MaxRetries: 1})
	harness.Must(t, err)
	w.start(t)
	return w
}

func (w *seaweed) start(t *testing.T) {
	log, err := os.OpenFile(filepath.Join(w.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	harness.Must(t, err)
	defer log.Close()
	w.cmd = harness.Command(w.program, w.args...)
	w.cmd.Dir, w.cmd.Env, w.cmd.Stdout, w.cmd.Stderr = w.dir, []string{"HOME=" + w.dir, "TMPDIR=" + w.dir}, log, log
	harness.Must(t, w.cmd.Start())
	harness.Eventually(t, "SeaweedFS to take an object", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		_ = w.client.MakeBucket(ctx, bucket, minio.MakeBucketOptions{}) // It may exist.
		_, err := w.client.PutObject(ctx, bucket, "ready", strings.NewReader("?"), 1, minio.PutObjectOptions{})
		return err == nil
	})
}

func (w *seaweed) kill() {
	if w.cmd != nil && w.cmd.Process != nil {
		_ = w.cmd.Process.Kill()
		_ = w.cmd.Wait() // It reports the kill.
	}
	w.cmd = nil
}

// place is a replica in the service.
type place struct {
	*seaweed
	prefix string
}

func (w *seaweed) newPlace() place { return place{w, "replicas/" + rand.Text()} }

func (p place) url() string { return "s3://" + bucket + "/" + p.prefix }

// env also blanks whatever would take the place of its endpoint or add to its keys.
func (p place) env() []string {
	return []string{
		"AWS_ENDPOINT_URL=http://" + p.addr, "AWS_ACCESS_KEY_ID=" + keyID, "AWS_SECRET_ACCESS_KEY=" + secretKey,
		"AWS_ENDPOINT_URL_S3=", "AWS_SESSION_TOKEN=", "AWS_REGION=", "AWS_DEFAULT_REGION=", "AWS_CA_BUNDLE=",
	}
}

// keys lists a group of its objects, newest first, or with "" all.
func (p place) keys(t *testing.T, group string) (keys []string) {
	for object := range p.client.ListObjectsIter(t.Context(), bucket, minio.ListObjectsOptions{Prefix: p.prefix + "/" + group, Recursive: true}) {
		harness.Must(t, object.Err)
		keys = append(keys, object.Key)
	}
	slices.Sort(keys)
	return keys
}

func (p place) get(t *testing.T, key string) []byte {
	object, err := p.client.GetObject(t.Context(), bucket, key, minio.GetObjectOptions{})
	harness.Must(t, err)
	defer object.Close()
	data, err := io.ReadAll(object)
	harness.Must(t, err)
	return data
}

func (p place) put(t *testing.T, key string, data []byte) {
	_, err := p.client.PutObject(t.Context(), bucket, key, bytes.NewReader(data), int64(len(data)), minio.PutObjectOptions{})
	harness.Must(t, err)
}

func (p place) remove(t *testing.T, key string) {
	harness.Must(t, p.client.RemoveObject(t.Context(), bucket, key, minio.RemoveObjectOptions{}))
}

// racingWrites checks what the docs say of the service: of writes that race for a name, it takes one.
func racingWrites(t *testing.T, p place) {
	for round := range 2 { // Each takes seconds, as the losers wait for a lock.
		var taken atomic.Int64
		var writers sync.WaitGroup
		for range 4 {
			writers.Go(func() {
				var opts minio.PutObjectOptions
				opts.SetMatchETagExcept("*")
				if _, err := p.client.PutObject(t.Context(), bucket, fmt.Sprint(p.prefix, "/", round), strings.NewReader("?"), 1, opts); err == nil {
					taken.Add(1)
				}
			})
		}
		if writers.Wait(); taken.Load() != 1 {
			t.Errorf("it took %d of the writes", taken.Load())
		}
	}
}
