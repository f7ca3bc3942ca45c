package turnlog_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/turnlog/turnlog"
)

func shutDown(t *testing.T, web *httptest.Server) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	must(t, web.Config.Shutdown(ctx))
}

// watchedServer tells of each request as it reaches the handler.
func watchedServer(t *testing.T, server **turnlog.Server) (web *httptest.Server, arrived chan string) {
	arrived = make(chan string, 100)
	web = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		arrived <- r.URL.RawQuery
		(*server).ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	return web, arrived
}

func TestOneCloseEndsEverythingInAnyOrder(t *testing.T) {
	for _, order := range []string{"Close, Shutdown", "Shutdown, Close", "Close alone"} {
		t.Run(order, func(t *testing.T) {
			var server *turnlog.Server
			web, arrived := watchedServer(t, &server)
			opts := turnlog.Options{Dir: t.TempDir()}
			if order == "Close alone" {
				opts.HTTPServer = web.Config
			}
			server = open(t, opts)
			web.Start()

			u := user{t: t, url: web.URL}
			events := "/v1/sessions/" + u.create("/slow 100000") + "/events?from_journal_seq=0"
			relay := "/relay/v1/relays/" + u.send(http.MethodPost, "/relay/v1/relays", newRelay).field("relay_id")
			answer, changes, relayEvents := u.get(events), u.get("/v1/changes"), u.get(relay+"/events")
			answer.until("c1 ")
			longPoll, polled := "wait=50&after="+u.get(relay+"/state").field("cursor"), make(chan error, 1)
			go func() {
				response, err := http.Get(web.URL + relay + "/state?" + longPoll)
				if err == nil && (response.Body.Close() != nil || response.StatusCode != http.StatusOK) {
					err = errors.New(response.Status)
				}
				polled <- err
			}()
			for <-arrived != longPoll {
				continue
			}

			if order == "Shutdown, Close" {
				shutDown(t, web)
			}
			must(t, server.Close())
			if order == "Close, Shutdown" {
				shutDown(t, web)
			}
			if last := answer.rest(); order != "Shutdown, Close" && !strings.Contains(last, "TurnInterrupted") {
				t.Errorf("the stream ended before its turn: %s", last)
			}
			changes.rest()
			relayEvents.rest()
			if err := <-polled; err != nil {
				t.Errorf("the long poll was not answered: %v", err)
			}
			if conn, err := net.Dial("tcp", web.Listener.Addr().String()); err == nil {
				_ = conn.Close()
				t.Error("the HTTP server still listens")
			}

			_, u = serve(t, open(t, turnlog.Options{Dir: opts.Dir}))
			replay := u.get(events)
			replay.until("c0 c1 ")
			replay.until(`"shutdown"`)
		})
	}
}

func TestShuttingOneHTTPServerDownLeavesTheOthers(t *testing.T) {
	server := open(t, turnlog.Options{})
	first, leaving := serve(t, server)
	_, staying := serve(t, server)
	events := "/v1/sessions/" + staying.create("/slow 100000") + "/events?from_journal_seq=0"
	left, stayed := leaving.get(events), staying.get(events)
	left.until("c0 ")

	shutDown(t, first)
	left.rest()
	staying.send(http.MethodPost, strings.Replace(events, "events?from_journal_seq=0", "interrupt", 1), "").wantStatus(http.StatusOK)
	stayed.until("TurnInterrupted")
}

func TestAClientThatStallsHoldsUpNoShutdown(t *testing.T) {
	for _, closeFirst := range []bool{true, false} {
		t.Run(fmt.Sprint("Close first: ", closeFirst), func(t *testing.T) {
			t.Parallel()
			server := open(t, turnlog.Options{})
			web, _ := serve(t, server)
			conn, err := net.Dial("tcp", web.Listener.Addr().String())
			must(t, err)
			defer conn.Close()
			must(t, conn.SetDeadline(time.Now().Add(patience)))
			_, err = conn.Write([]byte("POST /v1/sessions HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 10\r\n\r\n"))
			must(t, err)
			_, err = conn.Read(make([]byte, 100)) // "100 Continue": the handler now waits for a body that never comes
			must(t, err)

			if closeFirst {
				must(t, server.Close())
				if _, err := conn.Read(make([]byte, 1000)); errors.Is(err, os.ErrDeadlineExceeded) {
					t.Error("Close left the request open")
				}
			}
			shutDown(t, web)
		})
	}
}
