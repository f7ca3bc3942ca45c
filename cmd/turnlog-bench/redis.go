package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"time"

	"github.com/turnlog/turnlog/cmd/internal/harness"
	"github.com/turnlog/turnlog/cmd/turnlog-bench/internal/load"
)

// redis is a redis-server that syncs every write. It is nil if the program is missing, and for another commit.
type redis struct {
	addr string
	conn *redisConn
}

func (b *build) startRedis() (*redis, error) {
	program, err := exec.LookPath("redis-server")
	if errors.Is(err, exec.ErrNotFound) || !b.isCheckout {
		return nil, nil
	}
	dir, dirErr := b.folder()
	addr, addrErr := harness.FreeAddr()
	if err := errors.Join(err, dirErr, addrErr); err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(addr)
	err = b.startPeer(addr, harness.Command(program, "--bind", host, "--port", port, "--dir", dir, "--save", "",
		"--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0"))
	if err != nil {
		return nil, err
	}
	conn, err := dialRedis(addr)
	if err != nil {
		return nil, err
	}
	b.later(func() { _ = conn.Close() })
	return &redis{addr, conn}, nil
}

// startPeer runs a baseline's server for the stage, and waits until it listens.
func (b *bench) startPeer(addr string, cmd *exec.Cmd) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	b.later(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			return conn.Close()
		}
		if time.Now().After(deadline) {
			return err
		}
	}
}

// measure skips a meter if there is no Redis.
func (r *redis) measure(measure func() (float64, error)) func() (float64, error) {
	if r == nil {
		return nil
	}
	return measure
}

func (r *redis) fill(key string, count int, value []byte) error {
	for ; r != nil && count > 0; count -= 1000 {
		batch := min(count, 1000)
		if err := r.conn.do(bytes.Repeat(redisCommand("XADD", key, "*", "e", string(value)), batch), batch); err != nil {
			return err
		}
	}
	return nil
}

// addRate gives each writer a connection and a stream, which it deletes afterwards.
func (r *redis) addRate(writers int, duration time.Duration) (_ float64, err error) {
	conns, commands, remove := make([]*redisConn, writers), make([][]byte, writers), []string{"DEL"}
	for i := range writers {
		if conns[i], err = dialRedis(r.addr); err != nil {
			return 0, err
		}
		defer conns[i].Close()
		key := "writer" + strconv.Itoa(i)
		commands[i], remove = redisCommand("XADD", key, "*", "e", string(payload)), append(remove, key)
	}
	l, err := load.Drive(writers, duration, func(i int) error { return conns[i].do(commands[i], 1) })
	return l.Rate(), errors.Join(err, r.conn.do(redisCommand(remove...), 1))
}

// redisConn speaks just enough RESP to send commands and skip their replies.
type redisConn struct {
	net.Conn
	replies *bufio.Reader
}

func dialRedis(addr string) (*redisConn, error) {
	conn, err := net.Dial("tcp", addr)
	return &redisConn{conn, bufio.NewReaderSize(conn, readBytes)}, err
}

func redisCommand(words ...string) []byte {
	command := fmt.Appendf(nil, "*%d\r\n", len(words))
	for _, word := range words {
		command = fmt.Appendf(command, "$%d\r\n%s\r\n", len(word), word)
	}
	return command
}

func (c *redisConn) do(commands []byte, replies int) error {
	_, err := c.replyBytes(commands, replies)
	return err
}

// replyBytes sends commands, and returns the size of their replies.
func (c *redisConn) replyBytes(commands []byte, replies int) (total int, err error) {
	if _, err := c.Write(commands); err != nil {
		return 0, err
	}
	for ; replies > 0; replies-- {
		line, err := c.replies.ReadSlice('\n')
		if err != nil {
			return 0, err
		}
		total += len(line)
		size, _ := strconv.Atoi(string(bytes.TrimSpace(line[1:])))
		switch line[0] {
		case '-':
			return 0, fmt.Errorf("redis: %s", line)
		case '*':
			replies += size
		case '$':
			skipped, err := c.replies.Discard(size + len("\r\n"))
			if total += skipped; err != nil {
				return 0, err
			}
		}
	}
	return total, nil
}

// reread repeats a command whose reply never changes. It parses only the first
// reply, since Turnlog's client parses none.
func (c *redisConn) reread(command []byte) (func(int) error, error) {
	size, err := c.replyBytes(command, 1)
	return func(int) error {
		if _, err := c.Write(command); err != nil {
			return err
		}
		_, err := c.replies.Discard(size)
		return err
	}, err
}
