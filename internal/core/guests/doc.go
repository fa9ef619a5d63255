// Package guests defines the protocol by which a guest locks through a member, its host. A guest has no vote and no
// port, so guests come and go without a change of view.
//
// This package has the messages and their limits. Package [github.com/peerlock/peerlock/internal/core/guests/guest]
// is the guest's end, and package [github.com/peerlock/peerlock/internal/core/guests/host] is the host's end. Both
// are pure machines: their drivers supply the time and the connections.
//
// # Terms
//
// A call is one wait, hold or query of a guest. A session is the calls that a guest has at one host. A connection
// carries a session, and keeps its messages in order until it breaks. A session outlives its connections.
//
// A member may grant and hold only while it has a lease from the other members. "A lease" as a length of time is the
// cluster's setting, 2 s by default. The guest lease is the time for which a host guarantees a session's holds.
//
// # Invariant
//
// Until a guest lease ends, and for a tenth of a lease more, nobody else is granted a name that the session holds. The
// extra tenth gives the holder time to stop. The invariant holds because a guest lease always lies within the lease of
// a member that has the names, and the cluster cannot drop a member before its lease ends.
//
// # Rules
//
// The code and the planted bugs cite these rules by their labels.
//
// G1, sessions. A guest picks its host at random from Join and from the members that it has learned of. It sends its
// calls in a [Request]. The host makes them in its own lock machine, where they queue like the host's own, and reports
// their states in a [Response]. A session expires a lease after the guest's last request.
//
// G2, the guest lease. A guest pings six times a lease. A response renews the guest lease for at most 0.7 of a lease,
// and never beyond the time for which the host's own holds are certain. The guest counts from when it sent the request
// that the response echoes, and subtracts a fiftieth for clock drift. A response renews nothing while an update is
// still unsent, because that update may report a loss. When the guest lease ends, the guest tells its holders that
// their holds are lost, without a word from anyone.
//
// G3, reconnecting and failover. A guest whose connection breaks opens another, and resumes the session with a [Hello].
// The guest then lists its holds and repeats its waits, and the host repeats the state of each call. So messages need
// no numbers or acknowledgements, and a wait keeps its place in the queue.
// If the host does not answer for a quarter of a lease and a round trip, or the guest lease is about that near its end, the guest
// fails over: it moves its waits to a new session at another member. Holds move only by a handoff, so the old session stays for
// them. A wait within one of those holds stays too, because a host detects a guest's deadlocks within one session.
// A guest keeps a new connection for as long as the host shows signs of life, however long the handshake takes.
//
// G4, handoff. A host that closes chooses another member for each session, the successor. While it still renews, it has its
// guests open a [Standby] connection there, by turns. It then sends each session's holds and guest lease to its successor. From
// then on the host grants and frees nothing. The successor confirms once its own lease outlasts the guest lease. The
// host leaves the cluster when every handoff is confirmed or its guest lease has ended. A host that finds no successor
// revokes the holds, and waits until they are released or their guest leases end. A guest delivers a successor's grant
// only once that successor has itself renewed the whole guest lease.
//
// G5, relaying. A guest may be able to reach the members only through a proxy, such as a load balancer, which sends
// each connection to any member. So a Hello names the member that has the session, and any other member relays the
// connection to that one. A guest that knows a proxy dials it whenever a member's own address does not connect at once.
//
// G6, datagrams. While its connection is late or broken, a guest also sends a [Ping] as a datagram, and the host answers with a
// [Renewal]. The guest lease is worked out as in G2, and counts from when the ping was sent. So a renewal that is late or replayed
// gives no more than the host granted. A renewal names its session, and lists the holds that the host has ended. The guest
// ignores it until the updates for those holds have arrived. A host counts a ping once, and only if no later message of the guest
// has come first. It counts none before a Hello, after a handoff, or 15 leases after the last request.
// A guest sends none along a connection that may have been relayed, since only the host that responds there may renew.
//
// Rule O5 of package windows covers what a guest adds to a call of Once: see [Withdrawal].
//
// # How a hold survives a rolling restart
//
// Guest g holds "x" through member a, and a is restarted.
//
//  1. Member a begins to close. It takes no new session, but renews g's guest lease while its own holders finish.
//  2. Member a asks the other members for a successor, and b offers. Member a names b in its responses. The guest opens a
//     standby connection to b, and says so. Member a asks again, and b offers again.
//  3. Member a ends g's waits, and sends b the hold, its fence, and the time left of the guest lease. Member a stops
//     renewing. It never frees "x", so for the rest of this view nobody else can be granted it.
//  4. Member b opens a session with the same ID and the same hold. It confirms when its lease covers the guest lease.
//  5. Member a closes g's connection with the reason [HandedOff] and b's address. It does so after a sixteenth of a
//     lease even if b has not confirmed, since b may have the session all the same.
//  6. The guest resumes the session on its standby connection, and repeats its waits. Member b renews the guest lease. The program sees
//     nothing, provided that all of this fits in what was left of the guest lease, which is about half a lease or more.
//  7. Member a leaves. The others agree on a view without it, into which b carries "x" as its own hold.
//
// The same happens again when b is restarted. If g misses the message of step 5, it tries the standby connection. It then
// dials its old host and each other member by turns, until one of them has the session. Behind a proxy, step 6 reaches any member, which relays it to b.
//
// A host that crashes hands nothing off. Its guests' waits fail over, and their holds are lost when the guest leases
// end. That is before the cluster drops the host and frees the names.
package guests
