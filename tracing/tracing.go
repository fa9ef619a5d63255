// Package tracing reports a node's waits and holds to OpenTelemetry. Only programs that import it link OpenTelemetry.
//
//	stop := tracing.Attach(node)
//	defer stop()
//
// Each call that locks gets a span "peerlock.wait". If it is granted, it also gets a span "peerlock.hold". Both are
// children of the span in the caller's context. Each is made when it ends, so a hold that goes on has no span yet.
//
// The spans have these attributes:
//
//	peerlock.name         the name of the lock
//	peerlock.node         the name of this node
//	peerlock.outcome      for a wait: granted, busy, timeout, canceled, no_quorum, deadlock, closed or error
//	                      for a hold: released or lost
//	peerlock.fence        the fence of a grant, as text, since JavaScript would round the number
//	peerlock.behind       the node that a wait was behind, if that is known
//	peerlock.call         Lead, Once or Share, for those calls
//	peerlock.loss_reason  the [mutex.LossReason] of a hold that was lost
package tracing

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/peerlock/peerlock/mutex"
)

// An Option adjusts [Attach].
type Option func(*settings)

type settings struct{ provider trace.TracerProvider }

// WithTracerProvider sends the spans to a provider other than the global one.
func WithTracerProvider(provider trace.TracerProvider) Option {
	return func(s *settings) { s.provider = provider }
}

// Attach makes spans for the node's calls, by [mutex.Node.Observe]. The function stop makes those that are still due, and
// then no more. Call it before shutting the provider down.
func Attach(node *mutex.Node, options ...Option) (stop func()) {
	s := settings{provider: otel.GetTracerProvider()}
	for _, option := range options {
		option(&s)
	}
	tracer := s.provider.Tracer("github.com/peerlock/peerlock/tracing")
	return node.Observe(func(ctx context.Context, e mutex.Event) {
		name, took := "peerlock.wait", e.Waited
		if e.Kind == mutex.Released || e.Kind == mutex.Lost {
			name, took = "peerlock.hold", e.Held
		}
		outcome, normal := outcomeOf(e)
		// The context has often ended by now, and only its span matters.
		_, span := tracer.Start(context.WithoutCancel(ctx), name, trace.WithTimestamp(e.At.Add(-took)), trace.WithAttributes(attributes(e, outcome)...))
		if !normal {
			span.SetStatus(codes.Error, validText(e.Err.Error()))
		}
		span.End(trace.WithTimestamp(e.At))
	})
}

// outcomeOf names the end of a wait or a hold, and reports whether it is part of normal work.
func outcomeOf(e mutex.Event) (outcome string, normal bool) {
	switch {
	case e.Kind != mutex.Failed:
		return e.Kind.String(), e.Kind != mutex.Lost
	case errors.Is(e.Err, mutex.ErrNoQuorum):
		return "no_quorum", false
	case errors.Is(e.Err, context.DeadlineExceeded):
		return "timeout", false
	case errors.Is(e.Err, mutex.ErrLocked):
		return "busy", true
	case errors.Is(e.Err, context.Canceled):
		return "canceled", true
	case errors.Is(e.Err, mutex.ErrDeadlock):
		return "deadlock", false
	case errors.Is(e.Err, mutex.ErrClosed):
		return "closed", false
	}
	return "error", false
}

func attributes(e mutex.Event, outcome string) (all []attribute.KeyValue) {
	add := func(key attribute.Key, value string) {
		if value != "" {
			all = append(all, key.String(validText(value)))
		}
	}
	add("peerlock.name", e.Name)
	add("peerlock.node", e.Node)
	add("peerlock.outcome", outcome)
	add("peerlock.behind", e.Behind)
	add("peerlock.call", e.Call)
	if e.Fence != 0 {
		add("peerlock.fence", strconv.FormatInt(e.Fence, 10))
	}
	if lost, ok := errors.AsType[*mutex.LostError](e.Err); ok {
		add("peerlock.loss_reason", lost.Reason.String())
	}
	return all
}

// validText replaces the bytes that are not UTF-8. A name may have them, and an exporter would drop its whole batch.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
