// Package transport carries a node's traffic on one port number: gRPC streams and gossip's
// connections by TCP, and gossip's packets by UDP.
//
// It is not for users, and its API may change in any release. Use package mutex.
//
// Every connection opens with a hello each way, which says why two nodes cannot talk if they cannot,
// and goes on in mutual TLS. A node keeps two connections to each peer, each with one stream and one
// writer: one for controls, so that lock traffic cannot starve heartbeats, and one for batches. A
// message may be lost when a connection breaks; the layers above send it again.
//
// The formats and limits are in docs/formats.md.
package transport
