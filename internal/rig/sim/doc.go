// Package sim runs whole clusters of the shipped state machines on a simulated clock, network and disk,
// and checks the promises after every step.
//
// One seed decides a history: the size of the cluster, its settings, the story that it goes through and
// every fault and delay. The same seed gives the same history on any machine. docs/testing.md says how
// to run it.
package sim
