//go:build unix

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/peerlock/peerlock/mutex"
)

// A farLink is a TCP proxy that adds a round trip. It passes no datagrams, so a guest behind it has only its connection.
type farLink struct {
	net.Listener
	roundTrip time.Duration
	conns     sync.Map
}

func (l *farLink) serve(to string) {
	for {
		near, err := l.Accept()
		if err != nil {
			return
		}
		l.conns.Store(near, nil)
		go func() {
			time.Sleep(l.roundTrip) // This is TCP's own handshake.
			if far, err := net.Dial("tcp", to); err == nil {
				go l.copy(near, far)
				l.copy(far, near)
			}
		}()
	}
}

// copy passes on what arrives, half a round trip later.
func (l *farLink) copy(from, to net.Conn) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	queue := make(chan chunk, 1024)
	defer close(queue)
	go func() {
		defer to.Close()
		for c := range queue {
			time.Sleep(time.Until(c.due))
			_, _ = to.Write(c.data) // The other direction notices a broken connection.
		}
	}()
	for {
		data := make([]byte, 16<<10)
		n, err := from.Read(data)
		if err != nil {
			return
		}
		queue <- chunk{data[:n], time.Now().Add(l.roundTrip / 2)}
	}
}

// reset breaks every connection.
func (l *farLink) reset() {
	for conn := range l.conns.Range {
		l.conns.Delete(conn)
		_ = conn.(net.Conn).Close()
	}
}

// withFarMember starts a member that can be reached only through a farLink, and calls f with a guest of it.
func withFarMember(ctx context.Context, roundTrip time.Duration, f func(guest *mutex.Node, link *farLink, secret string)) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	addrs, err := freeAddrs(1)
	if err != nil {
		return err
	}
	link, secret := &farLink{Listener: listener, roundTrip: roundTrip}, rand.Text()
	go link.serve(addrs[0])
	member, err := mutex.Start(mutex.Config{Bind: addrs[0], Advertise: link.Addr().String(), Expect: 1, AllowGuests: true, Secret: secret})
	if err != nil {
		return err
	}
	defer member.Close()
	if err := member.Ready(ctx); err != nil {
		return err
	}
	guest, err := mutex.Start(mutex.Config{Guest: true, Join: []string{link.Addr().String()}, Secret: secret})
	if err != nil {
		return err
	}
	f(guest, link, secret)
	return guest.Close()
}

// farGuest has a guest and the command lock at a round trip of 500 ms, and a guest hold through resets at 150 ms.
func (b *bench) farGuest(ctx context.Context, t *table) error {
	const resets = 5
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	try := func(strain, target string, f func() error) {
		began, err := time.Now(), f()
		result := "done in " + seconds(time.Since(began).Seconds())
		if err != nil {
			result = err.Error()
		}
		t.row(strain, result, target, verdict(err == nil))
	}
	lock := func(guest *mutex.Node, meanwhile func()) error {
		hold, err := guest.Lock(ctx, "far")
		if err != nil {
			return err
		}
		meanwhile()
		return hold.Unlock()
	}
	return withCommandLine(ctx, func(command commandLine) error {
		return errors.Join(
			withFarMember(ctx, 500*time.Millisecond, func(guest *mutex.Node, link *farLink, secret string) {
				try("a new guest at a round trip of 500 ms", "it locks", func() error { return lock(guest, func() {}) })
				for _, args := range [][]string{{"status"}, {"run", "job", "--", "sleep", "3"}} {
					try("peerlock "+args[0]+" at 500 ms", "it works", func() error { return command.run(ctx, link.Addr().String(), secret, args...) })
				}
			}),
			withFarMember(ctx, 150*time.Millisecond, func(guest *mutex.Node, link *farLink, _ string) {
				try(fmt.Sprint(resets, " resets at a round trip of 150 ms"), "the hold is kept", func() error {
					return lock(guest, func() {
						for i := range time.Duration(resets) { // The resets fall at each stage between two pings.
							link.reset()
							time.Sleep(lease + i*lease/6/resets)
						}
					})
				})
			}))
	})
}
