// Package scenarios tests whole nodes against the faults that have hurt users of other locks.
//
// Each test runs on both algorithms, with the shipped gRPC, gossip and DataDir, on a network in
// memory and in virtual time. Besides what the test itself does, every node keeps contending for one
// name, and every grant is checked: no earlier hold is still valid, and the fence has risen.
// Real sockets are used only for what nothing else shows.
//
// TLS handshakes are slow under the race detector, so only some tests set a Secret. The flag -secret
// sets one in all. The directory beside is a module of its own: a host that also uses hashicorp/raft.
package scenarios
