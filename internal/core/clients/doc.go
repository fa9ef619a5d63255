// Package clients decides how a gateway serves its clients, which are programs that lock through a node without being
// one. It is a pure machine: package gateway supplies the time, the node and HTTP.
//
// # Terms
//
// A call is one wait of a client, and then its hold. A request is one message from a client, and gets one response. Any
// request or response may be lost, delayed or repeated. The client lease is the time for which a hold is certain, as the
// client counts it.
//
// # Invariant
//
// Until a client lease ends, nobody else is granted the name, unless the client unlocks. The invariant holds because a
// client lease lies within the time for which the node's own hold is certain, and the gateway does not unlock within it.
// The node's cluster keeps the name for that time whatever becomes of the node.
//
// # Rules
//
// The code and the planted bugs cite these rules by their labels.
//
// C1, ids. The gateway issues random ids, and each starts one call at most. A repeated request finds the call that the
// id started. An id is forgotten when it is unlocked or its call ends, and an unknown id starts nothing. So a retry takes
// no second hold, even if it arrives after the unlock or at a gateway that has restarted.
//
// C2, the client lease. A response says how long the hold is good for, counted from when the client sent its request.
// That is the time since the request arrived, plus the time for which the node's hold is certain, less a fiftieth for
// clock drift. A hold that has ended, or whose node is closing, is not renewed.
//
// C3, release. The gateway unlocks when the client does, or when the call expires. Nothing else makes it unlock: not a
// broken connection, and not the loss of the hold. A call never expires within a tenth of a lease after a client lease.
// A grant that comes after the end of its call is unlocked at once, since no client has heard of it.
//
// C4, expiry. A call expires a lease after the last response that said that it waits or holds, unless a request is open.
// A request stays open for half a lease at most, and the client then repeats it. So a waiting client shows that it is
// alive, and keeps its place in the queue through a broken connection. A request without an id cannot be repeated, so it
// stays open until the wait or the connection ends.
//
// C5, the client. A client reads a clock that counts suspend, before it sends each request and whenever it is asked
// whether it holds. It renews a grant before using it if little of its client lease is left. Once a client lease has run
// out, no response revives the hold. A client stops using a hold before it unlocks, and unlocks a call that it gives up.
// It gives up a call of Once unless the first response for the id comes within half of the window, because the gateway
// dates a call from its arrival.
package clients
