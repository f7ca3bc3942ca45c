//go:build e2e

package e2e

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"debug/macho"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/journal/event"
)

// installStep runs a command in a folder and returns its output. It has no deadline, since it may compile.
func installStep(t *testing.T, dir string, line ...string) string {
	t.Helper()
	cmd := harness.Command(harness.Program(t, line[0]), line[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out))
}

// installClone returns a clone of the checkout's last commit, and that commit's short name.
func installClone(t *testing.T) (clone, commit string) {
	t.Helper()
	if _, err := os.Stat(harness.Path(t, ".git")); err != nil {
		harness.Missing(t, "this test needs a git checkout")
	}
	clone = t.TempDir()
	installStep(t, clone, "git", "clone", "--quiet", "--no-tags", "--depth=1", "file://"+harness.Path(t, "."), ".")
	return clone, installStep(t, clone, "git", "rev-parse", "--short=12", "HEAD")
}

// wantInstalled has a binary do the main job far from any checkout: a turn waits at a gate through a kill.
func wantInstalled(t *testing.T, binary, commit string) {
	t.Helper()
	s := harness.Start(t, harness.Options{Binary: binary, Dir: t.TempDir()})
	if version := s.Run(t, "--version").Stdout; !strings.Contains(version, commit+" go1.") {
		t.Errorf("the version %q does not name the commit %s", version, commit)
	}
	user := newDemoUser(t, s)
	session := user.start("/tool", event.GateOpened)

	harness.Must(t, s.Restart())
	harness.Must(t, user.Restore(user.ctx, session))
	gate := user.await(session, event.GateOpened).Gate
	harness.Must(t, user.Answer(user.ctx, session, gate.ID, event.GateResponse{Action: event.ActionApprove}))
	if answer := event.TextOf(user.await(session, event.TurnDone).Blocks()); answer != "tool said: deploy ok" {
		t.Errorf("the answer is %q", answer)
	}
	wantConsoleFiles(t, s)
	harness.Must(t, s.Call(http.MethodGet, "/openapi.json", nil, nil))
}

// wantConsoleFiles fetches the console's page and all that it names.
func wantConsoleFiles(t *testing.T, s *harness.Server) {
	t.Helper()
	page, err := s.Do(http.MethodGet, "/", nil)
	harness.Must(t, err)
	files := regexp.MustCompile(`(?:src|href)="/?(console/[^"]+)"`).FindAllSubmatch(page.Body, -1)
	if len(files) == 0 {
		t.Fatalf("this is not the console: %d %s", page.Status, page.Body)
	}
	for _, file := range files {
		harness.Must(t, s.Call(http.MethodGet, "/"+string(file[1]), nil, nil))
	}
}

func TestInstallFromTheArchive(t *testing.T) {
	clone, commit := installClone(t)
	platforms := []string{runtime.GOOS + "-" + runtime.GOARCH}
	if os.Getenv("CI") == "true" { // Each takes minutes to compile, so one more stands for the other system and the other processor.
		other := map[string]string{"linux": "darwin", "darwin": "linux", "amd64": "arm64", "arm64": "amd64"}
		platforms = append(platforms, other[runtime.GOOS]+"-"+other[runtime.GOARCH])
	}
	installStep(t, clone, "make", "dist", "PLATFORMS="+strings.ReplaceAll(strings.Join(platforms, " "), "-", "/"))

	dist, unpacked := filepath.Join(clone, "dist"), t.TempDir()
	checked := installStep(t, dist, "shasum", "-a", "256", "-c", "SHA256SUMS")
	for _, platform := range platforms {
		name := "turnlog-" + platform
		if !strings.Contains(checked, name+".tar.gz: OK") {
			t.Errorf("%s has no checksum:\n%s", name, checked)
		}
		installStep(t, unpacked, "tar", "-xzf", filepath.Join(dist, name+".tar.gz"))
		for _, file := range []string{"LICENSE", "README.md", "docs/turnlog.service", "licenses/go.etcd.io/bbolt/LICENSE"} {
			if _, err := os.Stat(filepath.Join(unpacked, name, file)); err != nil {
				t.Error(err)
			}
		}
		wantStatic(t, filepath.Join(unpacked, name, "turnlog"), platform)
	}
	harness.Must(t, os.RemoveAll(clone))
	wantInstalled(t, filepath.Join(unpacked, "turnlog-"+runtime.GOOS+"-"+runtime.GOARCH, "turnlog"), commit)
}

// wantStatic checks that a binary is for its platform, and needs no library but, on macOS, the system's.
func wantStatic(t *testing.T, binary, platform string) {
	t.Helper()
	info, err := buildinfo.ReadFile(binary)
	harness.Must(t, err)
	built := map[string]string{}
	for _, setting := range info.Settings {
		built[setting.Key] = setting.Value
	}
	if built["GOOS"]+"-"+built["GOARCH"] != platform {
		t.Errorf("%s was built with %v", platform, built)
	}

	var file interface {
		ImportedLibraries() ([]string, error)
		Close() error
	}
	if built["GOOS"] == "darwin" {
		file, err = macho.Open(binary)
	} else {
		file, err = elf.Open(binary)
	}
	harness.Must(t, err)
	defer file.Close()
	libraries, err := file.ImportedLibraries()
	harness.Must(t, err)
	if slices.ContainsFunc(libraries, func(l string) bool { return !strings.HasPrefix(l, "/usr/lib/") && !strings.HasPrefix(l, "/System/") }) {
		t.Errorf("%s needs %v", platform, libraries)
	}
}

func TestInstallWithGo(t *testing.T) {
	clone, commit := installClone(t)
	bin := t.TempDir()
	installStep(t, clone, "env", "GOBIN="+bin, "go", "install", "-buildvcs=auto", "./cmd/turnlog")
	harness.Must(t, os.RemoveAll(clone))
	wantInstalled(t, filepath.Join(bin, "turnlog"), commit)
}

// installProxy returns a folder that serves the clone's commit as a Go module proxy would.
func installProxy(t *testing.T, clone, commit string) (proxy string) {
	t.Helper()
	version := module.PseudoVersion("", "", time.Now(), commit)
	var archive bytes.Buffer
	harness.Must(t, zip.CreateFromVCS(&archive, module.Version{Path: harness.Module, Version: version}, clone, "HEAD", ""))
	goMod, err := os.ReadFile(filepath.Join(clone, "go.mod"))
	harness.Must(t, err)
	info := &fstest.MapFile{Data: fmt.Appendf(nil, `{"Version":%q}`, version)}

	proxy = t.TempDir()
	harness.Must(t, os.CopyFS(filepath.Join(proxy, harness.Module, "@v"), fstest.MapFS{
		"list":            {Data: []byte(version)},
		commit + ".info":  info,
		version + ".info": info,
		version + ".mod":  {Data: goMod},
		version + ".zip":  {Data: archive.Bytes()},
	}))
	return proxy
}

// "go install PACKAGE@COMMIT" refuses a go.mod with a replace, and sees no file of a nested module.
func TestInstallByCommit(t *testing.T) {
	clone, commit := installClone(t)
	installStep(t, clone, "go", "mod", "download")
	downloads := filepath.Join(installStep(t, clone, "go", "env", "GOMODCACHE"), "cache", "download")
	bin := t.TempDir()
	installStep(t, bin, "env", "GOBIN="+bin, "GOMODCACHE="+t.TempDir(), "GOSUMDB=off",
		"GOPROXY=file://"+installProxy(t, clone, commit)+",file://"+downloads,
		"go", "install", "-trimpath", "-modcacherw", harness.Module+"/cmd/turnlog@"+commit)
	harness.Must(t, os.RemoveAll(clone))
	wantInstalled(t, filepath.Join(bin, "turnlog"), commit)
}

func TestInstallAsALibrary(t *testing.T) {
	clone, _ := installClone(t)
	dir := t.TempDir()
	harness.Must(t, os.CopyFS(dir, os.DirFS("testdata/embedder")))
	installStep(t, dir, "cp", filepath.Join(clone, "go.sum"), ".") // spares asking the checksum database
	installStep(t, dir, "go", "mod", "init", "embedder")
	installStep(t, dir, "go", "mod", "edit", "-require="+harness.Module+"@v0.0.0", "-replace="+harness.Module+"="+clone)
	installStep(t, dir, "go", "build", "-mod=mod", "-buildvcs=false")

	s := harness.Start(t, harness.Options{Binary: filepath.Join(dir, "embedder"), NoVerify: true})
	defer s.Kill()
	user := newDemoUser(t, s)
	if answer := event.TextOf(user.await(user.start("hello", event.TurnDone), event.TurnDone).Blocks()); answer != "HELLO" {
		t.Errorf("the answer is %q", answer)
	}
}
