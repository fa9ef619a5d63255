package transport

import (
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/wire"
)

// A writer sends one kind of message to one peer, on one stream at a time. It dials only when it has something to send.
type writer struct {
	t            *Transport
	addr, method string

	next   func(f *frame, fresh bool) bool // next fills f, and reports false if there is nothing to send.
	failed func(wire.Fault)
	met    func(Route) // met may be nil.

	due    background.Signal // due says that there may be something to send.
	alive  background.Signal // alive says that the peer has connected to us, so the next dial need not wait.
	stream atomic.Pointer[stream]
}

// A stream is a gRPC stream that has its own connection.
type stream struct {
	grpc.ClientStream
	opened time.Time
	abort  context.CancelFunc
	ended  chan struct{} // ended is closed once the peer has read the whole stream, or the stream has broken.
}

func newWriter(t *Transport, addr, method string) *writer {
	return &writer{t: t, addr: addr, method: method, due: background.NewSignal(), alive: background.NewSignal()}
}

func (w *writer) wake() { w.due.Notify() }

func (w *writer) redial() {
	if s := w.stream.Load(); s != nil && time.Since(s.opened) >= redialGrace {
		s.abort()
	}
}

// run makes one connection after another, until life ends or the transport closes.
func (w *writer) run(life context.Context) {
	select {
	case <-w.t.serving:
	case <-life.Done():
		return
	}
	var f frame
	for w.await(life, &f) {
		began, gap := time.Now(), dialGap
		if err := w.connectAndSend(life, &f); err != nil && life.Err() == nil {
			fault := explain(err)
			if fault.Refusal() {
				gap = refusalGap
			}
			w.failed(fault)
		}
		if !w.pause(life, gap-time.Since(began)) {
			return
		}
	}
}

// await fills f with the first message for a new connection, and reports false if there will be none.
func (w *writer) await(life context.Context, f *frame) bool {
	for fresh := true; life.Err() == nil; fresh = false {
		if w.next(f, fresh) {
			return true
		}
		select {
		case <-w.due:
		case <-w.t.closing:
			return w.next(f, false)
		case <-life.Done():
		}
	}
	return false
}

// pause waits between connections, and reports whether to go on.
func (w *writer) pause(life context.Context, d time.Duration) bool {
	select {
	case <-w.t.closing:
		return false
	default:
	}
	select {
	case <-time.After(d):
	case <-w.alive:
	case <-w.t.closing:
		return false
	case <-life.Done():
	}
	return true
}

// connectAndSend connects, and sends f and all later messages. It returns an error only if it could not connect.
func (w *writer) connectAndSend(life context.Context, f *frame) error {
	ctx, abort := context.WithCancel(life)
	defer abort()
	select {
	case <-w.alive: // This dial makes a pending notification obsolete.
	default:
	}
	client, err := w.t.id.client(ctx, ctx, target{addr: w.addr, met: w.met})
	if err != nil {
		return err
	}
	defer func() {
		abort() // Otherwise Close would wait for a peer that does not read.
		_ = client.Close()
	}()
	s := &stream{abort: abort, ended: make(chan struct{})}
	s.ClientStream, err = client.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, w.method, grpc.MaxRetryRPCBufferSize(0))
	if err != nil {
		return err
	}
	s.opened = time.Now()
	w.stream.Store(s)
	defer w.stream.Store(nil)
	go func() {
		_ = s.RecvMsg(new(frame)) // Whatever the error, the writer connects again.
		close(s.ended)
	}()
	w.pump(s, f)
	<-s.ended
	return nil
}

// pump sends until the stream breaks, or the transport closes and nothing is left.
func (w *writer) pump(s *stream, f *frame) {
	for s.SendMsg(f) == nil {
		for closing := false; !w.next(f, false); {
			if closing {
				_ = s.CloseSend()
				return
			}
			select {
			case <-w.due:
			case <-w.t.closing:
				closing = true
			case <-s.ended:
				return
			}
		}
	}
}
