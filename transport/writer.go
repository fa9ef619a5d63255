package transport

import (
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/peerlock/peerlock/internal/wire"
)

// A writer feeds one stream to one peer. It dials only when it has something to send.
type writer struct {
	t            *Transport
	addr, method string

	next   func(f *frame, fresh bool) bool // Fills f, if there is anything to send.
	failed func(wire.Fault)
	met    func() // May be nil.

	due    chan struct{} // There may be something to send.
	alive  chan struct{} // The peer has connected to us, so there is no point in waiting to dial.
	stream atomic.Pointer[stream]
}

// A stream is a gRPC stream with a connection to itself.
type stream struct {
	grpc.ClientStream
	opened time.Time
	abort  context.CancelFunc
	ended  chan struct{} // Closed once the peer has read it all, or it has broken.
}

func newWriter(t *Transport, addr, method string) *writer {
	return &writer{t: t, addr: addr, method: method, due: make(chan struct{}, 1), alive: make(chan struct{}, 1)}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (w *writer) wake() { signal(w.due) }

func (w *writer) redial() {
	if s := w.stream.Load(); s != nil && time.Since(s.opened) >= probation {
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
		if err := w.session(life, &f); err != nil && life.Err() == nil {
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

// session connects, and sends f and all that follows. It returns an error only if it could not connect.
func (w *writer) session(life context.Context, f *frame) error {
	ctx, abort := context.WithCancel(life)
	defer abort()
	select {
	case <-w.alive: // This dial answers it.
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
		_ = s.RecvMsg(new(frame)) // However it ends, the next connection is the remedy.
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
