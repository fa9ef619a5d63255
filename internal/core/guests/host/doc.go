// Package host is the member's end of the guest protocol. Package guests describes the protocol and its rules, G1 to G6.
//
// A [Machine] makes its guests' calls in the member's lock machine. It has these parts, each in the file of its name:
//
//   - A [Conn] is the host's end of one connection.
//   - A session is the calls of one guest, and its guest lease.
//   - The sessionTable finds sessions, and expires those whose guests are silent.
//   - A session's dirtyQueue has the calls whose changes have not been sent.
//   - A session's pingFilter, in ping.go, decides which datagrams count.
//   - A session's quota and rateLimiter bound what its guest can cost.
//   - The shutdown hands the sessions off when the member closes.
//   - The preparation has the guests connect to their successors before that.
//
// The handoff's messages travel between members, so package locks sends and receives them.
package host
