// Package admin is the service that every node offers to the peerlock command. It is generated from
// peerlock/admin/v1/admin.proto.
package admin

//go:generate sh ../pb/generate.sh ../admin
