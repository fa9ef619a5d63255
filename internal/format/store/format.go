package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/peerlock/peerlock/internal/format/codec"
	"github.com/peerlock/peerlock/internal/wire"
)

// A state file of any version consists of the magic, the version, a body, and a checksum of all three.
const (
	magic       = "peerlock state\n\x00"
	version     = 2
	headerSize  = len(magic) + 4
	maxFileSize = int64(headerSize + codec.MaxStateSize + crc32.Size)
)

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

func encode(state wire.State) []byte {
	data := binary.BigEndian.AppendUint32([]byte(magic), version)
	data = append(data, codec.EncodeState(state)...)
	return binary.BigEndian.AppendUint32(data, checksum(data))
}

func decode(data []byte) (*wire.State, error) {
	end := len(data) - crc32.Size
	if end < headerSize || !bytes.HasPrefix(data, []byte(magic)) {
		return nil, corrupt(errors.New("no header"))
	}
	if binary.BigEndian.Uint32(data[end:]) != checksum(data[:end]) {
		return nil, corrupt(errors.New("wrong checksum"))
	}
	decodeBody := codec.DecodeState
	if found := binary.BigEndian.Uint32(data[len(magic):]); found == 1 {
		decodeBody = codec.MigrateState
	} else if found != version {
		return nil, fmt.Errorf("%s has format %d, and this release reads formats 1 and %d: run the newer release that wrote it",
			stateFile, found, version)
	}
	state, err := decodeBody(data[headerSize:end])
	if err != nil {
		return nil, corrupt(err)
	}
	return &state, nil
}

// corrupt returns the error for a damaged file. It advises against a backup, since an old state has an old seed list
// and a floor that is below later fences.
func corrupt(cause error) error {
	return fmt.Errorf("%s is corrupt (%w): move it away, and the node starts with no memory; do not restore an older copy",
		stateFile, cause)
}
