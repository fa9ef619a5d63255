// Package pb is the code generated from the files in peerlock/v1, which define the wire and disk formats.
package pb

//go:generate sh generate.sh
