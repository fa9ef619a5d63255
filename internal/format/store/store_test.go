package store

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/wire"
)

// sample is what testdata/v1 holds, with a promise of 6.
func sample(promised uint64) *wire.State {
	view := func(epoch uint64) *wire.View {
		return &wire.View{
			ViewID:    wire.ViewID{Cluster: 0xc1, Epoch: epoch},
			Members:   []wire.Member{{Name: "a", Incarnation: 0xa1, Addr: "10.0.0.1:7946"}, {Name: "b", Incarnation: 0xb1, Addr: "10.0.0.2:7946"}},
			Algorithm: wire.TokenRing, Lease: 2 * time.Second, Wait: 3 * time.Second, Base: 1 << 60,
		}
	}
	return &wire.State{
		Name: "a", Incarnation: 0xa1, Phase: wire.Joined, Vote: 0xc1, View: view(3),
		Past:     wire.Past{Base: 11, Floor: 12, Names: []string{"a", "b"}},
		Promised: promised, Ballot: 5, Accepted: &wire.Proposal{View: view(4), Consent: 2},
	}
}

func fixture(t testing.TB) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", "v1", stateFile))
	require.NoError(t, err)
	return data
}

func open(t *testing.T, dir string) (*Store, *wire.State) {
	t.Helper()
	s, state, err := Open(dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s, state
}

func reopen(t *testing.T, s *Store) (*Store, *wire.State) {
	t.Helper()
	require.NoError(t, s.Close())
	return open(t, s.dir)
}

func TestSaveAndOpen(t *testing.T) {
	s, state := open(t, filepath.Join(t.TempDir(), "not", "there yet"))
	assert.Nil(t, state)
	require.NoError(t, s.Save(*sample(6)))
	require.NoError(t, s.Save(*sample(7)))
	_, state = reopen(t, s)
	assert.Equal(t, sample(7), state)
	assert.ErrorIs(t, s.Save(*sample(8)), fs.ErrClosed)
}

func TestFormatVersion1(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	_, state := open(t, dir)
	assert.Equal(t, sample(6), state)
	assert.Equal(t, fixture(t), encode(*state))
}

func sealed(version uint32, body []byte) []byte {
	data := append(binary.BigEndian.AppendUint32([]byte(magic), version), body...)
	return binary.BigEndian.AppendUint32(data, checksum(data))
}

func TestAnUnreadableFileIsExplainedAndLeftAlone(t *testing.T) {
	good := fixture(t)
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"empty":     {[]byte{}, "is corrupt (no header): move it away"},
		"foreign":   {bytes.Repeat([]byte("text\n"), 20), "is corrupt (no header)"},
		"cut short": {good[:len(good)-1], "is corrupt (wrong checksum)"},
		"huge":      {sealed(version, make([]byte, 1<<20)), "is corrupt"},
		"senseless": {sealed(version, nil), "is corrupt (malformed"},
		"newer":     {sealed(version+1, []byte("anything")), "has format 2, and this release reads format 1: run the newer release"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			path := filepath.Join(dir, stateFile)
			require.NoError(t, os.WriteFile(path, c.data, 0o600))
			_, _, err := Open(dir)
			require.ErrorContains(t, err, c.want)
			assert.ErrorContains(t, err, fmt.Sprintf("DataDir %q", dir))
			after, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Equal(t, c.data, after)

			require.NoError(t, os.Remove(path))
			_, state := open(t, dir)
			assert.Nil(t, state, "the remedy works")
		})
	}
}

func TestEveryFlippedBitAndCutIsNoticed(t *testing.T) {
	good := fixture(t)
	for i := range good {
		_, err := decode(good[:i])
		require.ErrorContains(t, err, "corrupt")
		for bit := range 8 {
			damaged := bytes.Clone(good)
			damaged[i] ^= 1 << bit
			_, err := decode(damaged)
			require.ErrorContains(t, err, "corrupt")
		}
	}
}

func TestACrashDuringSaveLeavesTheOldStateOrTheNew(t *testing.T) {
	next := encode(*sample(7))
	for done, want := range []uint64{6, 6, 7, 7} {
		s, _ := open(t, t.TempDir())
		require.NoError(t, s.Save(*sample(6)))
		for _, step := range s.steps(next)[:done] {
			require.NoError(t, step())
		}
		_, state := reopen(t, s)
		assert.Equal(t, sample(want), state, "after %d steps", done)
	}
}

func TestATornWriteIsIgnored(t *testing.T) {
	next := encode(*sample(7))
	for _, torn := range [][]byte{{}, next[:len(next)/2], make([]byte, 4096)} {
		s, _ := open(t, t.TempDir())
		require.NoError(t, s.Save(*sample(6)))
		require.NoError(t, os.WriteFile(s.path(draftFile), torn, 0o600))
		s, state := reopen(t, s)
		assert.Equal(t, sample(6), state)

		require.NoError(t, s.Save(*sample(8)))
		_, state = reopen(t, s)
		assert.Equal(t, sample(8), state)
	}
}

func TestAFailedSaveKeepsTheOldState(t *testing.T) {
	s, _ := open(t, t.TempDir())
	require.NoError(t, s.Save(*sample(6)))
	require.ErrorContains(t, s.Save(wire.State{}), "could not be read back")

	require.NoError(t, os.Mkdir(s.path(draftFile), 0o700)) // Even root cannot write that.
	require.ErrorContains(t, s.Save(*sample(7)), "DataDir")
	s, state := reopen(t, s)
	assert.Equal(t, sample(6), state)

	require.Error(t, s.Save(*sample(7)))
	require.NoError(t, os.Remove(s.path(draftFile)))
	assert.NoError(t, s.Save(*sample(7)), "the disk has recovered")
}

func TestADataDirThatIsAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	_, _, err := Open(path)
	assert.ErrorContains(t, err, "DataDir")
}

func TestTwoNodesInOneProcessCannotShare(t *testing.T) {
	s, _ := open(t, t.TempDir())
	for range 2 { // A failed Open must not free the other's claim.
		_, _, err := Open(s.dir)
		require.ErrorIs(t, err, errInUse)
	}
}

func TestTwoProcessesCannotShare(t *testing.T) {
	const variable = "PEERLOCK_TEST_CLAIM"
	if dir := os.Getenv(variable); dir != "" {
		open(t, dir)
		fmt.Println("claimed")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	dir := t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+dir)
	_, err := child.StdinPipe()
	require.NoError(t, err)
	out, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "claimed\n", line)

	_, _, err = Open(dir)
	require.ErrorIs(t, err, errInUse)
	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())
	open(t, dir)
}

func FuzzFile(f *testing.F) {
	good := fixture(f)
	f.Add(good)
	f.Add(good[headerSize : len(good)-4])
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, file := range [][]byte{data, sealed(version, data)} {
			if state, err := decode(file); err == nil {
				again, err := decode(encode(*state))
				require.NoError(t, err)
				require.Equal(t, state, again)
			}
		}
	})
}

// A state saved elsewhere would leave an old one behind, by which the node could grant beside its cluster.
func TestARelativeDirectoryStaysWhereItWasOpened(t *testing.T) {
	home, elsewhere := t.TempDir(), t.TempDir()
	t.Chdir(home)
	s, _ := open(t, ".")
	t.Chdir(elsewhere)
	require.NoError(t, s.Save(*sample(6)))
	require.NoError(t, s.Close())

	_, state := open(t, home)
	assert.Equal(t, sample(6), state)
	assert.NoFileExists(t, filepath.Join(elsewhere, stateFile))
}
