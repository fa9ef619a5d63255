// Package sim runs whole clusters of the shipped state machines on a simulated clock, network and disk. After every
// step it checks properties such as exclusion, fencing and progress.
//
// One run is a history, and one random seed decides all of it: the size of the cluster, its settings, its story, and
// every fault and delay. A story is a script of what happens to the cluster, such as a rollout or a power cut. A storm
// is a period of random faults. The same seed gives the same history on any machine. docs/testing.md says how to run
// and replay histories.
//
// The files fall into five groups:
//   - world.go, plan.go and queue.go run a history.
//   - node.go, process.go, network.go, streams.go, guest_conn.go, disk.go and platform.go simulate what surrounds the
//     machines.
//   - work.go and call.go are the programs that take locks. clients.go has those that do so through gateway.go.
//   - stories*.go, storm.go and a few files with one topic each have the stories and the faults.
//   - check_*.go and assumptions.go check the properties.
package sim
