// Package transport carries a node's traffic on one port number. gRPC streams and gossip's connections use TCP, and
// gossip's packets and the datagrams of heartbeats use UDP.
//
// This package is not for users, and its API may change in any release. Use package mutex.
//
// Every connection starts with a hello in each direction. If two nodes cannot talk, the hellos tell both of them why.
// The connection then continues in mutual TLS, unless the cluster is unsecured.
//
// A node keeps two connections to each peer, each with one stream and one writer. One carries controls, which are the
// messages of the membership protocol. The other carries batches of lock messages. So lock traffic cannot delay
// heartbeats. A message may be lost when a connection breaks, and the layers above send it again.
//
// When a stream is slow, the layers above also send heartbeats as datagrams. Those are sealed with a key that the
// receiver has handed out in a handshake.
//
// The formats are in docs/formats.md, and the limits in docs/limits.md.
package transport
