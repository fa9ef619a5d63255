// Package guest is the guest's end of the guest protocol. Package guests describes the protocol and its rules, G1 to G6.
//
// A [Machine] stands in for a lock machine in a process that is not a member. It has these parts, each in the file of
// its name.
//
// Finding a host:
//
//   - The directory knows the addresses at which members may be reached, and which of them have failed.
//   - The backoff spaces the attempts to find a host while every member fails.
//   - A [Conn] is one connection. It decides when to ping, and when a silent host has timed out.
//   - A link keeps one session connected. It redials, follows a handoff, and falls back on a proxy (G3, G5).
//   - A standby is a second link, which connects to a successor ahead of a handoff (G4).
//
// Keeping the program's calls:
//
//   - A call is one wait, hold or query.
//   - The nameIndex keeps a lost hold's names from the process's other callers until the hold is released.
//   - The withdrawalLog has the calls of Once that have ended without a grant (O5).
//   - The backlog has the waits that are in no session.
//   - The callTable has every call, and makes each change of state that a caller sees.
//
// Joining the two:
//
//   - A guestLease is the time for which a session's holds are certain (G2).
//   - A pinger renews a guest lease by datagrams while the connection is late (G6).
//   - An outbox has what a session has yet to send.
//   - A session is the calls at one host, with their link, guest lease and outbox.
//   - The sessionPool opens and drops sessions, and chooses the one that takes new calls. That is failover (G3).
//
// A call to Lock goes through them like this. Machine.Acquire adds it to the callTable, unassigned. Machine.Settle
// assigns it to the current session, whose outbox gives it to Machine.Pull. Machine.Receive applies the host's updates,
// and the session delivers the grant to the caller once the guest lease covers it.
package guest
