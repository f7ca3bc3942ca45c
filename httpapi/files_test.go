package httpapi

import (
	"context"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/turnlog/turnlog/reader"
	"github.com/turnlog/turnlog/registry"
)

const pngStart = "\x89PNG\r\n\x1a\n"

func (s *server) putFile(to session, query, content string, headers ...string) string {
	s.t.Helper()
	r := s.do(to.post("/files"+query), content, headers...).is(http.StatusCreated)
	equal(s.t, "the size", bodyOf[fileReceipt](r).Size, int64(len(content)))
	return r.field("file_id")
}

func (s *server) getFile(request string) (http.Header, string) {
	s.t.Helper()
	r := s.do(request, "").is(http.StatusOK)
	return r.header, r.body
}

func TestAFileIsUploadedNamedAndDownloaded(t *testing.T) {
	s := start(t, setup{})
	of, other, picture, name := s.create(""), s.create(""), pngStart+strings.Repeat("\x00\xff", 1<<20), "写真 \"1\"\r\nX: y.png"
	id := s.putFile(of, "?name="+url.QueryEscape(name), picture, "Content-Type", "Image/PNG; q=1")
	blocks := fmt.Sprintf(`{"blocks":[{"type":"image","source":{"file_id":%[1]q}},{"type":"document","file_id":%[1]q},{"type":"audio","file_id":%[1]q}]}`, id)
	s.do(of.post("/input"), blocks).is(http.StatusOK)
	events := s.do(of.get("/journal"), "").is(http.StatusOK).body
	contains(t, events, `{"MediaType":"image/png","Source":{"URL":"","Data":null,"file_id":"`+id+`"},"type":"image"}`)
	contains(t, events, `"type":"FileAdded"`)

	contains(t, s.do(other.post("/input"), blocks).fails(400, "invalid_body").Message, "uploaded to this session")
	contains(t, s.do(of.post("/input"), `{"blocks":[{"type":"audio","file_id":"7"}]}`).fails(400, "invalid_body").Message, "file_id")
	s.do(other.get("/files/"+id), "").fails(404, "file_not_found")
	s.do(other.get("/files/"+id+"/link"), "").fails(404, "file_not_found")
	s.do(unknownSession().get("/files/"+id), "").fails(404, "session_not_found")

	header, content := s.restart(setup{readOnly: true}).getFile(of.get("/files/" + id))
	disposition, params, err := mime.ParseMediaType(header.Get("Content-Disposition"))
	if must(t, err); content != picture || header.Get("Content-Type") != "image/png" || disposition != "attachment" || params["filename"] != name {
		t.Errorf("got %d bytes with %v", len(content), header)
	}
}

func TestNoDownloadCanRunAsAPage(t *testing.T) {
	s := start(t, setup{})
	of := s.create("")
	for sent, want := range map[string]string{
		"text/html": "", "image/svg+xml": "", "application/xhtml+xml": "", "text/xml": "", "text/javascript": "", "text/css": "",
		"multipart/x-mixed-replace": "", "": "", "text/plain; charset=utf-8": "text/plain", "image/png": "image/png",
	} {
		header, _ := s.getFile(of.get("/files/" + s.putFile(of, "", "<html><script>alert(1)</script>", "Content-Type", sent)))
		if want == "" {
			want = "application/octet-stream"
		}
		equal(t, "the type of "+sent, header.Get("Content-Type"), want)
		equal(t, "sniffing", header.Get("X-Content-Type-Options"), "nosniff")
		contains(t, header.Get("Content-Disposition"), "attachment")
		contains(t, header.Get("Content-Security-Policy"), "sandbox")
	}
}

func TestUploadsAsPeopleSendThem(t *testing.T) {
	s := start(t, setup{Options: Options{MaxFileBytes: 1000}})
	of, full := s.create(""), pngStart+strings.Repeat("x", 1000-len(pngStart))
	id := s.putFile(of, "", full, "Content-Type", "application/x-www-form-urlencoded", "Idempotency-Key", "k")
	header, _ := s.getFile(of.get("/files/" + id))
	equal(t, "the type behind curl's default", header.Get("Content-Type"), "image/png")
	equal(t, "a repeat", s.putFile(of, "", full, "Idempotency-Key", "k"), id)

	upload := of.post("/files")
	s.do(upload, "other", "Idempotency-Key", "k").fails(409, "idempotency_conflict")
	contains(t, s.do(upload, full+"x").fails(400, "invalid_body").Message, "at most 1000 bytes")
	contains(t, s.do(upload, "").fails(400, "invalid_body").Message, "empty")
	contains(t, s.do(upload, "x", "Content-Type", "multipart/form-data; boundary=b").fails(400, "invalid_body").Message, "not a form")
	s.do(upload, "x", "Content-Type", "jpeg").fails(400, "invalid_parameter")
	s.do(upload, "x", "Content-Encoding", "gzip").fails(400, "invalid_parameter")
	s.do(upload+"?name=%ff", "x").fails(400, "invalid_parameter")
	s.do(upload+"?name="+strings.Repeat("n", 256), "x").fails(400, "invalid_parameter")
	s.do(unknownSession().post("/files"), "x").fails(404, "session_not_found")
	for content, status := range map[string]int{full: http.StatusCreated, full + "x": http.StatusBadRequest} {
		resp := s.open(upload, io.MultiReader(strings.NewReader(content))) // of unknown length
		must(t, resp.Body.Close())
		equal(t, "the status", resp.StatusCode, status)
	}
	equal(t, "the files", strings.Count(s.do(of.get("/journal"), "").body, "FileAdded"), 2)
}

func TestASignedLinkOpensOneFileForAWhile(t *testing.T) {
	guarded := setup{Options: Options{Token: ownerToken}}
	s := start(t, guarded)
	of := s.create("")
	id := s.putFile(of, "", "the file")
	link := bodyOf[fileLink](s.do(of.get("/files/"+id+"/link"), "").is(http.StatusOK))
	if left := time.Until(link.ExpiresAt); left <= 0 || left > linkLifetime {
		t.Errorf("the link holds for %s", left)
	}

	s = s.restart(guarded)
	anyone := s.as("")
	anyone.do(of.get("/files/"+id), "").fails(401, "unauthorized")
	_, content := anyone.getFile("GET " + link.URL)
	equal(t, "the content", content, "the file")
	for i := len("/v1/files/"); i < len(link.URL); i++ {
		altered := []byte(link.URL)
		if altered[i] = 'A'; string(altered) != link.URL {
			anyone.do("GET "+string(altered), "").fails(404, "file_not_found")
		}
	}
	expired, err := reader.New(s.journal).Files().Link(uuid.MustParse(of.id()), uuid.MustParse(id), time.Now())
	must(t, err)
	anyone.do("GET /v1/files/"+expired, "").fails(404, "file_not_found")

	_, err = s.registry.Fork(t.Context(), uuid.MustParse(of.id()), registry.Fork{}, registry.Origin{}) // which keeps the file in the store
	must(t, err)
	s.do("DELETE "+string(of), "").is(http.StatusNoContent)
	anyone.do("GET "+link.URL, "").fails(404, "file_not_found")
}

func TestALinkEndsWithItsMakersCredential(t *testing.T) {
	end := time.Now().Add(5 * time.Minute).Truncate(time.Second)
	lifetime, cancel := context.WithDeadline(t.Context(), end)
	defer cancel()
	s := start(t, setup{Options: Options{Authenticator: func(*http.Request) (Caller, error) { return Caller{Scope: Write, Lifetime: lifetime}, nil }}})
	of := s.create("")
	link := bodyOf[fileLink](s.do(of.get("/files/"+s.putFile(of, "", "x")+"/link"), "").is(http.StatusOK))
	equal(t, "the link's end", link.ExpiresAt.Unix(), end.Unix())
}
