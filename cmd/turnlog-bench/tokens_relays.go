package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/turnlog/turnlog/cmd/internal/harness"
)

// These make this program the bare proxy, so that it too has a process of its own.
const proxyVariable, proxyRouteVariable = "BENCH_PROXY_ADDR", "BENCH_PROXY_ROUTE"

// tokenRelay is a running server that passes a source's answers on.
type tokenRelay struct {
	server *harness.Server
	path   string
	pids   []int // of all its processes, the one that holds the answers first
}

// startRelay starts one for the measurement.
type startRelay func() (*tokenRelay, error)

func (b *build) remoteOf(from *source) startRelay {
	return b.turnlogWith("ai-sdk", "--ai-sdk", from.route)
}

func (b *build) chatOf(from *source) startRelay {
	return b.turnlogWith("chat", "--model-url", from.modelURL, "--model", "m")
}

func (b *build) turnlogWith(agent string, args ...string) startRelay {
	return func() (*tokenRelay, error) {
		server, err := b.serve(store{}, args...)
		if err != nil {
			return nil, err
		}
		return &tokenRelay{server, "/v1/chat/" + agent, []int{server.PID()}}, nil
	}
}

// peerOf is resumable-stream on a Redis that writes nothing to disk. It is nil if something is not installed.
func (b *build) peerOf(from *source) (startRelay, error) {
	script, err := nodeScript("server.js", "resumable-stream", "redis-server")
	if script == "" {
		return nil, err
	}
	return func() (*tokenRelay, error) {
		redisAddr, err := harness.FreeAddr()
		if err != nil {
			return nil, err
		}
		host, port, _ := net.SplitHostPort(redisAddr)
		redis := harness.Command("redis-server", "--bind", host, "--port", port, "--dir", b.work, "--save", "")
		if err := b.startPeer(redisAddr, redis); err != nil {
			return nil, err
		}
		return b.startOther(func(addr string) *exec.Cmd {
			_, port, _ := net.SplitHostPort(addr)
			node := harness.Command("node", script, port, from.route)
			node.Env = append(node.Env, "REDIS_URL=redis://"+redisAddr)
			return node
		}, redis.Process.Pid)
	}, nil
}

func (b *build) proxyOf(from *source) startRelay {
	return func() (*tokenRelay, error) {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		return b.startOther(func(addr string) *exec.Cmd {
			proxy := harness.Command(self)
			proxy.Env = append(proxy.Env, proxyVariable+"="+addr, proxyRouteVariable+"="+from.route)
			return proxy
		})
	}
}

// startOther runs a relay that is not Turnlog, with the processes that it already has.
func (b *build) startOther(command func(addr string) *exec.Cmd, pids ...int) (*tokenRelay, error) {
	server, err := harness.New(harness.Options{Binary: b.binary, Data: b.work}) // It only sends the requests.
	if err != nil {
		return nil, err
	}
	cmd := command(server.Addr)
	cmd.Stderr = os.Stderr
	if err := b.startPeer(server.Addr, cmd); err != nil {
		return nil, err
	}
	return &tokenRelay{server, "/", append([]int{cmd.Process.Pid}, pids...)}, nil
}

// serveProxy copies the route's bytes as they come, and does nothing else.
func serveProxy(addr, route string) error {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: answersAtOnce}}
	return http.ListenAndServe(addr, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		resp, err := client.Post(route, "application/json", r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer resp.Body.Close()
		for control, buf := http.NewResponseController(w), make([]byte, 4<<10); err == nil; {
			var n int
			n, err = resp.Body.Read(buf)
			_, writeErr := w.Write(buf[:n])
			err = errors.Join(err, writeErr, control.Flush())
		}
	}))
}

// cpuTime is how long the processes' threads have run, in the kernel too.
func cpuTime(pids []int) (total time.Duration, err error) {
	for _, pid := range pids {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid)) // The pattern is sound.
		if len(threads) == 0 {
			return 0, fmt.Errorf("process %d has no schedstat", pid)
		}
		for _, thread := range threads {
			var ran time.Duration
			stat, err := os.ReadFile(thread)
			if err == nil {
				_, err = fmt.Sscan(string(stat), &ran)
			}
			if total += ran; err != nil {
				return 0, err
			}
		}
	}
	return total, nil
}
