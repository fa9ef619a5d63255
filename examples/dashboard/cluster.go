package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"
)

// A cluster is the processes of the example.
type cluster struct {
	name        string
	memberAddrs []string
	processes   []*process // The members come first.
}

func startCluster(o options) (*cluster, error) {
	addrs, err := freeAddrs(o.members)
	if err != nil {
		return nil, err
	}
	c := &cluster{name: "example-" + rand.Text(), memberAddrs: addrs}
	for i := range o.members + o.guests {
		spec := nodeSpec{Cluster: c.name, Name: fmt.Sprint("web-", i-o.members+1), Join: addrs, Lease: o.lease, Idle: o.idle}
		if i < o.members {
			spec.Name, spec.Addr = string(rune('a'+i)), addrs[i]
		}
		p := &process{spec: spec}
		c.processes = append(c.processes, p)
		if err := p.start(); err != nil {
			c.stop()
			return nil, err
		}
	}
	return c, nil
}

// freeAddrs picks the members' ports in advance, so that a member that is started again has the same address.
func freeAddrs(count int) (addrs []string, err error) {
	var listeners []net.Listener
	for len(listeners) < count && err == nil {
		var l net.Listener
		if l, err = net.Listen("tcp", "127.0.0.1:0"); err == nil {
			listeners = append(listeners, l)
		}
	}
	for _, l := range listeners {
		addrs, err = append(addrs, l.Addr().String()), errors.Join(err, l.Close())
	}
	return addrs, err
}

// each calls f for each of the named processes.
func (c *cluster) each(names []string, f func(*process) error) (err error) {
	for _, name := range names {
		if i := slices.IndexFunc(c.processes, func(p *process) bool { return p.is(name) }); i >= 0 {
			err = errors.Join(err, f(c.processes[i]))
		} else {
			err = errors.Join(err, fmt.Errorf("no node is called %q: the page lists their names", name))
		}
	}
	return err
}

// unlink breaks the links between one process and some others.
func (c *cluster) unlink(p *process, others ...*process) {
	for _, other := range others {
		p.block(append(p.spec.Blocked, other.spec.Addr))
		other.block(append(other.spec.Blocked, p.spec.Addr))
	}
}

func (c *cluster) heal() {
	for _, p := range c.processes {
		p.block(nil)
	}
}

func (c *cluster) stop() {
	for _, p := range c.processes {
		_ = p.kill() // It may have been killed already.
	}
}
