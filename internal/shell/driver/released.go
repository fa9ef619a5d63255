package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/peerlock/peerlock/internal/core/guests"
	"github.com/peerlock/peerlock/internal/core/locks"
	"github.com/peerlock/peerlock/internal/format/admin"
	"github.com/peerlock/peerlock/internal/format/pb"
	"github.com/peerlock/peerlock/internal/shell/background"
	"github.com/peerlock/peerlock/internal/wire"
)

// A member of wire version 1 takes no guests, but holds one lock for "peerlock run" in a call of Hold. An
// interpreter makes that look like a line, which ends with the guest's first call and cannot be resumed.
type interpreter struct {
	*guest
	line   *guests.Line
	member admin.AdminClient
	view   *wire.View // Only the member, and its lease.

	call    guests.Call
	stream  admin.Admin_HoldClient // Nil until there is a call.
	answers chan answer
	fence   int64     // Zero until the grant.
	madeUp  wire.Time // How far the promises go that the member never made.
	ended   bool      // The member answers no more renewals.
	leaving bool
}

type answer struct {
	*admin.HoldResponse
	err error
}

var (
	errOneCall = errors.New("a member of the first release cannot resume a hold")
	errWindow  = wire.Fault{Kind: wire.Refused, Detail: "its release cannot serve --once; upgrade it, or name a newer member in --addr"}
)

// predatesGuests asks before the machine has said anything, which would be lost on such a member.
func predatesGuests(ctx context.Context, conn *grpc.ClientConn) bool {
	stream, err := pb.NewHostClient(conn).Visit(ctx)
	if err == nil {
		_ = stream.CloseSend() // It never fails.
		_, err = stream.Recv()
	}
	return status.Code(err) == codes.Unimplemented
}

// interpret is visit, for such a member.
func (g *guest) interpret(ctx context.Context, l *guests.Line, due background.Bell, member admin.AdminClient) error {
	response, err := member.Status(ctx, &admin.StatusRequest{})
	if err != nil {
		return err
	}
	var s struct {
		Name  string        `json:"name"`
		Lease time.Duration `json:"lease_ns"` // Zero while it is in no view.
	}
	if err := json.Unmarshal(response.GetJson(), &s); err != nil {
		return err
	}
	g.Enter()
	lease := cmp.Or(s.Lease, g.machine.Lease())
	g.Exit()
	t := &interpreter{guest: g, line: l, member: member, answers: make(chan answer), view: &wire.View{
		ViewID:  wire.ViewID{Cluster: rand.Uint64(), Epoch: 1}, // For all that can be told, it has formed again since the last line.
		Members: []wire.Member{{Name: s.Name, Addr: l.Addr}}, Lease: max(lease, wire.MinLease),
	}}
	for due.Ring(); err == nil; {
		select {
		case <-due:
			g.Enter()
			a, ok := g.machine.Pull(l)
			g.Exit()
			if ok {
				err = t.pass(ctx, a)
			}
		case a := <-t.answers:
			err = t.hear(a)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if errors.Is(err, io.EOF) {
		t.tell(guests.News{Farewell: guests.Gone})
	}
	return err
}

// pass passes an Ask on. A Send that fails is for Recv to report.
// The member has no watches, which a guest starts beside a call that is about to time out.
func (t *interpreter) pass(ctx context.Context, a guests.Ask) error {
	lock := slices.IndexFunc(a.Calls, func(c guests.Call) bool { return !c.Inspect })
	switch {
	case a.Hello != nil && a.Hello.Resume:
		return errOneCall
	case t.leaving:
		return nil
	case t.stream == nil && a.Bye:
		return io.EOF
	case t.stream != nil && (a.Bye || slices.Contains(a.Ends, t.call.ID)):
		t.leaving = true
		_ = t.stream.Send(&admin.HoldRequest{Step: &admin.HoldRequest_Release{Release: &admin.Release{}}})
		return nil
	case t.stream == nil && lock >= 0:
		if err := t.acquire(ctx, a.Calls[lock]); err != nil {
			return err
		}
	}
	if t.stream == nil || t.ended || a.Hello != nil {
		t.tell(guests.News{})
	}
	t.renew()
	return nil
}

func (t *interpreter) acquire(ctx context.Context, c guests.Call) error {
	if c.Window > 0 {
		t.tell(guests.News{Farewell: guests.Unwelcome, Detail: errWindow.Detail})
		return errWindow
	}
	stream, err := t.member.Hold(ctx)
	if err != nil {
		return err
	}
	t.call, t.stream = c, stream
	acquire := &admin.Acquire{Name: []byte(c.Name), Try: c.Try, Shared: c.Shared, Limit: uint32(c.Limit)}
	_ = stream.Send(&admin.HoldRequest{Step: &admin.HoldRequest_Acquire{Acquire: acquire}})
	t.running.Go(func() {
		for a := (answer{}); a.err == nil; {
			a.HoldResponse, a.err = stream.Recv()
			select {
			case t.answers <- a:
			case <-ctx.Done():
				return
			}
		}
	})
	return nil
}

func (t *interpreter) renew() {
	if t.stream != nil && !t.leaving {
		_ = t.stream.Send(&admin.HoldRequest{Step: &admin.HoldRequest_Renew{Renew: &admin.Renew{Sent: int64(t.Now())}}})
	}
}

func (t *interpreter) hear(a answer) error {
	switch step := a.GetStep().(type) {
	case *admin.HoldResponse_Waiting:
		news := guests.News{Detail: string(step.Waiting.GetWhy())}
		if news.Detail == "" { // A guest stays only where it is promised something. It holds nothing yet.
			news.Echo, news.Certain = t.Now(), t.view.Lease/2
			t.madeUp = max(t.madeUp, news.Echo+news.Certain)
		}
		t.tell(news)
	case *admin.HoldResponse_Granted:
		t.fence = step.Granted.GetFence()
		t.renew()
	case *admin.HoldResponse_Promise:
		t.promise(step.Promise)
	case *admin.HoldResponse_Ended:
		t.ended = true
		t.tell(t.update(locks.Image{State: endOf(string(step.Ended.GetWhy())), Fence: t.fence}))
	}
	if a.err == nil {
		return nil
	}
	return t.refused(a.err)
}

// promise hands the grant on, once the member has promised all that was made up.
func (t *interpreter) promise(p *admin.Promise) {
	if lease := max(time.Duration(p.GetLease()), wire.MinLease); lease != t.view.Lease {
		t.view = new(*t.view)
		t.view.Lease, t.view.Epoch = lease, t.view.Epoch+1
	}
	var news guests.News
	echo, certain := wire.Time(p.GetSent()), time.Duration(p.GetCertain())-t.view.Lease/10 // It includes the notice.
	if certain > 0 && echo+certain >= t.madeUp {
		news = t.update(locks.Image{State: locks.Held, Fence: t.fence})
	}
	news.Echo, news.Certain = echo, certain
	t.tell(news)
}

// refused tells the guest what the end of the call means, and returns why the line is over.
func (t *interpreter) refused(err error) error {
	switch s := status.Convert(err); {
	case t.leaving:
		return io.EOF
	case t.fence != 0: // Nothing will renew it.
		t.tell(t.update(locks.Image{State: locks.Lost, Fence: t.fence}))
	case s.Code() == codes.AlreadyExists:
		t.tell(t.update(locks.Image{State: locks.Refused}))
	case s.Code() == codes.ResourceExhausted, s.Code() == codes.Aborted && t.call.Try:
		t.tell(t.update(locks.Image{State: locks.Denied, Why: s.Message()}))
	}
	return err
}

func endOf(why string) locks.State {
	switch {
	case strings.Contains(why, "evicted"):
		return locks.Evicted
	case strings.Contains(why, "clos"):
		return locks.Dismissed
	}
	return locks.Lost
}

func (t *interpreter) update(image locks.Image) guests.News {
	return guests.News{Updates: []guests.Update{{ID: t.call.ID, Image: image}}}
}

func (t *interpreter) tell(news guests.News) {
	if news.Lease = t.view.Lease; news.Certain > 0 {
		news.View = t.view
	}
	t.Enter()
	t.machine.Receive(t.line, news)
	t.Exit()
}
