// Package embedding checks that peerlock builds and runs in a program that has a gRPC server, protobuf
// types and hashicorp/raft of its own. Raft and memberlist must agree on a version of go-metrics, and
// protobuf panics at start-up when two files share a name.
//
// It is a module of its own, so that raft stays out of the library's go.mod.
package embedding
