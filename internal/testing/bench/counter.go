package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"
)

// silence is the shortest gap between calls that counts as the client waiting.
const silence = time.Second

// traffic is what passed through a counter.
type traffic struct {
	calls      int
	replyBytes int
	// waited is the sum of the silences.
	waited time.Duration
}

// counter is an HTTP server that counts the calls that pass through it.
type counter struct {
	*httptest.Server

	mu       sync.Mutex
	traffic  traffic
	inFlight int
	lastEnd  time.Time
}

// newCounter serves until the context ends.
func newCounter(ctx context.Context, next http.Handler) *counter {
	c := &counter{}
	c.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := &countingWriter{ResponseWriter: w}
		c.begin()
		defer c.end(reply)
		next.ServeHTTP(reply, r)
	}))
	context.AfterFunc(ctx, c.Close)
	return c
}

func (c *counter) begin() {
	c.mu.Lock()
	defer c.mu.Unlock()
	gap := time.Since(c.lastEnd)
	isBetweenCalls := c.traffic.calls > 0 && c.inFlight == 0
	if isBetweenCalls && gap > silence {
		c.traffic.waited += gap
	}
	c.traffic.calls++
	c.inFlight++
}

func (c *counter) end(reply *countingWriter) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.traffic.replyBytes += reply.written
	c.inFlight--
	c.lastEnd = time.Now()
}

// take returns the traffic since it was last called.
func (c *counter) take() traffic {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := c.traffic
	c.traffic = traffic{}
	return taken
}

type countingWriter struct {
	http.ResponseWriter
	written int
}

func (w *countingWriter) Write(data []byte) (int, error) {
	n, err := w.ResponseWriter.Write(data)
	w.written += n
	return n, err
}
