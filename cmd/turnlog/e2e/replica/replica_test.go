//go:build e2e

package replica

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/httpapi/client"
	"github.com/turnlog/turnlog/journal"
)

func TestSeaweedFS(t *testing.T) {
	w := startSeaweed(t)
	t.Run("beside each other", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T, place){
			"a lost disk":           lostDisk,
			"kills of the server":   killsOfTheServer,
			"damaged objects":       damagedObjects,
			"back in time":          backInTime,
			"two servers":           twoServers,
			"racing writes":         racingWrites,
			"retention":             retention,
			"children":              children,
			"doctor":                doctor,
			"a kill of the restore": killOfTheRestore,
		} {
			t.Run(name, func(t *testing.T) { t.Parallel(); test(t, w.newPlace()) })
		}
	})
	t.Run("a kill of the service", func(t *testing.T) { killOfTheService(t, w.newPlace()) })
}

func lostDisk(t *testing.T, p place) {
	s, ctx := p.serve(t, ""), t.Context()
	plain, gated := s.talk("hello"), s.talk("/tool")
	_, err := s.api.Input(ctx, gated, text("waiting"))
	harness.Must(t, err)
	content := make([]byte, 10<<20) // more than an object holds
	_, _ = rand.Read(content)
	file, err := s.api.Upload(ctx, plain, client.NewFile{Content: bytes.NewReader(content)})
	harness.Must(t, err)
	_, err = s.api.Fork(ctx, plain, client.Fork{})
	harness.Must(t, err)
	token, err := s.api.CreateToken(ctx, "reader", "read", plain)
	harness.Must(t, err)
	harness.Must(t, s.Call(http.MethodPost, "/relay/v1/relays", map[string]string{"title": "A relay to keep"}, nil))
	harness.Must(t, s.api.Delete(ctx, s.talk("deleted")))
	s.awaitCaughtUp()
	before := s.feed()
	s.Kill()

	wantFailure(t, p.tryRestore(t, s.Data), "already has a store")
	data, said := p.restore(t)
	if !strings.Contains(said, "turns ended: 1; gates closed: 1; waiting inputs cancelled: 1") {
		t.Errorf("the restore said: %s", said)
	}
	wantStart(t, copied(t, data), before, len(before))

	s = p.serve(t, data, "--auto-restore")
	if gates, err := s.api.Gates(ctx); err != nil || len(gates) > 0 {
		t.Errorf("the open gates are %v: %v", gates, err)
	}
	body, _, err := s.api.Download(ctx, plain, file.ID)
	harness.Must(t, err)
	defer body.Close()
	if got, err := io.ReadAll(body); !bytes.Equal(got, content) {
		t.Errorf("the file came back as %d other bytes: %v", len(got), err)
	}
	harness.Must(t, s.Call(http.MethodGet, "/v1/sessions/"+plain.String()+"/status", nil, nil, "Authorization", "Bearer "+token.Secret))
	if relays, err := s.Do(http.MethodGet, "/relay/v1/relays", nil); !bytes.Contains(relays.Body, []byte("A relay to keep")) {
		t.Errorf("the relays are %s: %v", relays.Body, err)
	}
	_, err = s.api.Input(ctx, plain, text("again"))
	harness.Must(t, err)
	harness.Must(t, s.Stop())

	data, _ = p.restore(t)
	after := look(t, data).feed()
	wantStart(t, after, look(t, s.Data).feed(), len(before)+1)
	for _, line := range after[len(before):] {
		if !jumped.MatchString(line) || strings.Contains(line, gated.String()) && strings.Contains(line, "TurnStarted") {
			t.Errorf("a number did not jump, or waiting input ran: %s", line)
		}
	}
}

func killsOfTheServer(t *testing.T, p place) {
	s := p.serve(t, "")
	for range 3 {
		s.talk("shipped")
		s.awaitCaughtUp()
		shipped, objects := len(s.feed()), len(p.keys(t, "log"))
		stop := s.load()
		harness.Eventually(t, "more objects", func() bool { return len(p.keys(t, "log")) >= objects+2 })
		s.Kill()
		stop()
		data, _ := p.restore(t)
		harness.Must(t, s.Restart())
		wantStart(t, copied(t, data), s.feed(), shipped+1)
	}
	harness.Must(t, s.Stop())
	data, _ := p.restore(t)
	whole := look(t, s.Data).feed()
	wantStart(t, copied(t, data), whole, len(whole))
}

func killOfTheService(t *testing.T, p place) {
	s := p.serve(t, "")
	s.awaitCaughtUp()
	objects, stop := len(p.keys(t, "log")), s.load()
	harness.Eventually(t, "objects", func() bool { return len(p.keys(t, "log")) > objects })
	p.kill()
	harness.Eventually(t, "the failure to show", func() bool {
		return s.metric("turnlog_replica_up") == 0 && s.metric("turnlog_replica_lag_seconds") > 1
	})
	stop()
	harness.Must(t, s.Stop())
	harness.Must(t, s.Restart())
	s.talk("with no replica")
	emptyDisk := p.serve(t, "", "--replica-retention", "1s")
	emptyDisk.talk("of another store")

	p.start(t)
	s.awaitCaughtUp()
	emptyDisk.awaitRefusal("holds another store")
	data, _ := p.restore(t)
	whole := s.feed()
	wantStart(t, copied(t, data), whole, len(whole))
}

func damagedObjects(t *testing.T, p place) {
	s := p.serve(t, "")
	s.awaitCaughtUp()
	var times []time.Time
	for range 3 {
		s.talk("text")
		s.awaitCaughtUp()
		times = append(times, time.Now())
	}
	whole, keys := s.feed(), p.keys(t, "log")
	harness.Must(t, s.Stop())

	key := keys[1]
	name, intact := strings.TrimPrefix(key, p.prefix+"/"), p.get(t, key)
	for how, spoil := range map[string]func(){
		"is missing":   func() { p.remove(t, key) },
		"is cut short": func() { p.put(t, key, intact[:len(intact)/2]) },
	} {
		spoil()
		data := t.TempDir()
		wantFailure(t, p.tryRestore(t, data), name+" "+how)
		if left, _ := os.ReadDir(data); len(left) > 0 {
			t.Errorf("the failed restore left %v", left)
		}
		data, said := p.restore(t, "--salvage")
		got := copied(t, data)
		if wantStart(t, got, whole, len(whole)/3); len(got) == len(whole) || !strings.Contains(said, "LOST") || restoredUpTo(t, said).After(times[2]) {
			t.Errorf("the salvage has %d of %d events, and said: %s", len(got), len(whole), said)
		}
	}

	harness.Must(t, s.Restart())
	s.awaitCaughtUp()
	data, _ := p.restore(t)
	wantStart(t, copied(t, data), whole, len(whole))
}

func backInTime(t *testing.T, p place) {
	s := p.serve(t, "")
	s.awaitCaughtUp()
	regretted := s.talk("keep this")
	s.awaitCaughtUp()
	at, before := time.Now(), s.feed()
	harness.Must(t, s.api.Delete(t.Context(), regretted))
	s.talk("later")
	harness.Must(t, s.Stop())

	data, _ := p.restore(t, "--at", at.Format(time.RFC3339Nano))
	s = p.serve(t, data)
	wantStart(t, s.feed(), before, len(before))
	s.talk("another history")
	want := s.feed()
	s.awaitCaughtUp()
	data, _ = p.restore(t)
	wantStart(t, copied(t, data), want, len(want))
}

func twoServers(t *testing.T, p place) {
	first := p.serve(t, "")
	first.talk("shared")
	first.awaitCaughtUp()
	data, _ := p.restore(t)
	second := p.serve(t, data)
	second.talk("the second's")
	second.awaitCaughtUp()
	first.talk("the first's")
	first.awaitRefusal("another server writes to it")

	data, _ = p.restore(t)
	want := second.feed()
	wantStart(t, copied(t, data), want, len(want))
}

func retention(t *testing.T, p place) {
	s := p.serve(t, "", "--replica-retention", "1s")
	s.talk("kept")
	forgotten := s.talk("forgotten")
	s.awaitCaughtUp()
	old := p.keys(t, "")
	harness.Must(t, s.api.Delete(t.Context(), forgotten))
	s.awaitCaughtUp()
	harness.Eventually(t, "a snapshot, its part and its mark to be all", func() bool {
		keys := p.keys(t, "")
		return len(keys) == 3 && keys[0] < old[0] && filepath.Base(keys[0]) == filepath.Base(keys[2])
	})
	data, _ := p.restore(t)
	want := s.feed()
	wantStart(t, copied(t, data), want, len(want))
}

func killOfTheRestore(t *testing.T, p place) {
	s := p.serve(t, "")
	_, err := s.api.Upload(t.Context(), s.talk("text"), client.NewFile{Content: io.LimitReader(rand.Reader, 30<<20)})
	harness.Must(t, err)
	s.awaitCaughtUp()

	data := t.TempDir()
	for killed := false; !killed; {
		harness.Must(t, os.RemoveAll(data))
		cmd := p.command(t, "restore", "--from", p.url(), "--data", data)
		harness.Must(t, cmd.Start())
		harness.Eventually(t, "the restore to write", func() bool { begun, _ := os.ReadDir(data); return len(begun) > 0 })
		harness.Must(t, cmd.Process.Kill())
		_ = cmd.Wait() // If it has come first, it is tried again.
		_, err := os.Stat(filepath.Join(data, journal.FileName))
		killed = err != nil
	}
	if result := p.tryRestore(t, data); result.Code != 0 {
		t.Fatalf("the second restore gave %+v", result)
	}
	if left, _ := os.ReadDir(data); len(left) != 1 {
		t.Errorf("the folder has %v", left)
	}
	want := s.feed()
	wantStart(t, copied(t, data), want, len(want))
}

func children(t *testing.T, p place) {
	dir := t.TempDir()
	dump := func(name string) string {
		return fmt.Sprintf(`["sh", "-c", "env >%[1]s.new && mv %[1]s.new %[1]s"]`, filepath.Join(dir, name))
	}
	nowhere, err := harness.FreeAddr()
	harness.Must(t, err)
	config := filepath.Join(dir, "turnlog.toml")
	harness.Must(t, os.WriteFile(config, fmt.Appendf(nil, `
[agents.acp]
kind = "acp"
command = %s
[agents.chat]
kind = "chat"
url = "http://%s/v1"
model = "none"
[agents.chat.mcp.tools]
command = %s
`, dump("acp"), nowhere, dump("chat")), 0o600))

	s := p.serve(t, "", "--config", config)
	for _, agent := range []string{"acp", "chat"} {
		_, err := s.api.Create(t.Context(), agent, text("hello"))
		harness.Must(t, err)
		var env []byte
		harness.Eventually(t, "the child of "+agent, func() bool { env, err = os.ReadFile(filepath.Join(dir, agent)); return err == nil })
		if bytes.Contains(env, []byte(keyID)) || bytes.Contains(env, []byte(secretKey)) || !bytes.Contains(env, []byte(p.addr)) {
			t.Errorf("the child of %s has a key, or lacks the other variables", agent)
		}
	}
}

func doctor(t *testing.T, p place) {
	s := p.serve(t, "")
	s.talk("text")
	s.awaitCaughtUp()
	check := func(replica, data string, env ...string) harness.Result {
		cmd := p.command(t, "doctor", "--replica", replica, "--data", data)
		cmd.Env = append(cmd.Env, env...)
		return harness.Finish(t, cmd)
	}
	if result := check(p.url(), s.Data); result.Code != 0 || !strings.Contains(result.Stdout, "refuses to overwrite") || !strings.Contains(result.Stdout, "No object is missing") {
		t.Errorf("got %+v", result)
	}
	wantFailure(t, check(p.url(), t.TempDir()), "turnlog restore")
	wantFailure(t, check(p.url(), s.Data, "AWS_SECRET_ACCESS_KEY=dummy-wrong-key"), "check AWS_SECRET_ACCESS_KEY")
	wantFailure(t, check("s3://no-such-bucket/prefix", s.Data), "create the bucket")
}

func TestAnEmptyDiskIsRefusedAndLeftFreeForTheRestore(t *testing.T) {
	dir := t.TempDir()
	config, data := filepath.Join(dir, "turnlog.toml"), filepath.Join(dir, "data")
	harness.Must(t, os.WriteFile(config, []byte("[serve]\nreplica = \"copy\"\n"), 0o600))
	s := withClient(t, harness.Start(t, harness.Options{Token: ownerToken, Args: []string{"--config", config}}))
	s.talk("text")
	harness.Must(t, s.Stop())

	wantFailure(t, harness.Run(t, "serve", "--addr", s.Addr, "--data", data, "--config", config), "holds another store")
	if result := harness.Run(t, "restore", "--from", filepath.Join(dir, "copy"), "--data", data); result.Code != 0 {
		t.Errorf("the restore gave %+v", result)
	}
	for words, args := range map[string][]string{
		"is empty": {"--replica="}, "--read-only cannot": {"--replica", dir, "--read-only"}, "1s or more": {"--replica-retention", "0s"},
	} {
		wantFailure(t, harness.Run(t, append([]string{"serve", "--addr", s.Addr, "--data", data}, args...)...), words)
	}
}
