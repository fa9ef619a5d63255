package service

import (
	"fmt"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/internal/shell/driver"
	"github.com/peerlock/peerlock/internal/wire"
)

// A translator serves the "peerlock run" of wire version 1 as a guest with one call.
type translator struct {
	*seat
	stream admin.Admin_HoldServer
	name   string

	sent                     wire.Time // That of the latest Renew,
	renewing                 bool      // which has yet to be answered.
	granted, promised, ended bool
}

func (s *server) Hold(stream admin.Admin_HoldServer) error {
	if err := s.holds.take(); err != nil {
		return err
	}
	defer s.holds.leave()
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	spec, err := specOf(first.GetAcquire())
	if err != nil {
		return err
	}
	t := &translator{seat: s.newSeat(), stream: stream, name: spec.Name}
	t.receive(guests.Ask{
		Hello: &guests.Hello{Session: rand.Uint64(), Command: true, Rooted: true},
		Calls: []guests.Call{{ID: 1, Spec: spec}},
	})
	defer func() {
		if !t.promised {
			t.receive(guests.Ask{Bye: true})
		}
		t.hangUp()
	}()
	return t.run()
}

func specOf(a *admin.Acquire) (locks.Spec, error) {
	spec := locks.Spec{Name: string(a.GetName()), Try: a.GetTry(), Shared: a.GetShared(), Limit: int(a.GetLimit())}
	switch err := checkName(spec.Name); {
	case err != nil:
		return spec, err
	case a.GetLimit() > locks.MaxLimit:
		return spec, status.Errorf(codes.InvalidArgument, "the limit is %d: give one from 1 to %d", a.GetLimit(), locks.MaxLimit)
	case spec.Try && spec.Shared, spec.Limit > 0 && (spec.Try || spec.Shared):
		return spec, status.Error(codes.InvalidArgument, "ask for only one of a try, a shared lock and a place at a semaphore")
	}
	return spec, nil
}

func (t *translator) run() error {
	steps := make(chan *admin.HoldRequest)
	t.node.Go(func() { t.listen(steps) })
	alive := time.NewTicker(wire.MinLease / 4)
	defer alive.Stop()
	for {
		select {
		case <-alive.C: // Such a client may be silent for as long as it only waits.
			t.receive(guests.Ask{Sent: t.sent})
		case step := <-steps:
			if step == nil || step.GetRelease() != nil {
				t.promised = t.promised && step == nil
				return nil
			}
			if renew := step.GetRenew(); renew != nil && !t.ended {
				t.sent, t.renewing = wire.Time(renew.GetSent()), true
				t.receive(guests.Ask{Sent: t.sent, Ping: true})
			}
		case <-t.due:
			news, ok := t.pull()
			if !ok {
				continue
			}
			if err := t.tell(news); err != nil || news.Farewell != guests.Stay {
				return err
			}
			if t.granted {
				alive.Stop()
			}
		}
	}
}

func (t *translator) listen(steps chan<- *admin.HoldRequest) {
	defer close(steps)
	for {
		step, err := t.stream.Recv()
		if err != nil {
			return
		}
		select {
		case steps <- step:
		case <-t.stream.Context().Done():
			return
		}
	}
}

func (t *translator) tell(news guests.News) error {
	switch {
	case news.Farewell == guests.Unwelcome:
		return status.Error(codes.ResourceExhausted, "the node turns this client away: "+news.Detail)
	case news.Farewell != guests.Stay && !t.granted:
		return t.refuse(driver.ErrClosed)
	case news.Farewell != guests.Stay:
		return t.end(news.Detail)
	}
	for _, u := range news.Updates {
		if err := t.update(u.Image, news.Lease); err != nil {
			return err
		}
	}
	if !t.renewing || t.ended {
		return nil
	}
	if t.renewing = false; !t.granted {
		return t.stream.Send(&admin.HoldResponse{Step: &admin.HoldResponse_Waiting{Waiting: &admin.Waiting{Why: []byte(news.Detail)}}})
	}
	promise := &admin.Promise{Sent: int64(news.Echo), Lease: int64(news.Lease)}
	if news.Certain > 0 { // This client takes its own notice.
		promise.Certain, t.promised = int64(news.Certain+news.Lease/10), true
	}
	return t.stream.Send(&admin.HoldResponse{Step: &admin.HoldResponse_Promise{Promise: promise}})
}

func (t *translator) update(image locks.Image, lease time.Duration) error {
	switch state := image.State; {
	case state == locks.Refused:
		return status.Errorf(codes.AlreadyExists, "lock %q: already locked", t.name)
	case state == locks.Denied:
		return status.Error(codes.ResourceExhausted, image.Why)
	case state >= locks.Released:
		return t.refuse(t.node.NoQuorum())
	case state != locks.Waiting && !t.granted:
		t.granted = true
		granted := &admin.Granted{Fence: image.Fence, Lease: int64(lease)}
		if err := t.stream.Send(&admin.HoldResponse{Step: &admin.HoldResponse_Granted{Granted: granted}}); err != nil {
			return err
		}
	}
	if image.State.Ended() {
		return t.end(image.State.Why())
	}
	return nil
}

func (t *translator) refuse(why error) error { return refusal(fmt.Errorf("lock %q: %w", t.name, why)) }

func (t *translator) end(why string) error {
	if t.ended {
		return nil
	}
	t.ended = true
	return t.stream.Send(&admin.HoldResponse{Step: &admin.HoldResponse_Ended{Ended: &admin.Ended{Why: []byte(why)}}})
}
