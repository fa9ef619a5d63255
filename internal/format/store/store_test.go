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

// sample is what testdata/v2 holds, with a floor of 6.
func sample(floor int64) *wire.State {
	seeds := wire.SeedList{Generation: 3, Version: 4, Expect: 3, Names: []string{"a", "b", "c"}}
	return &wire.State{Name: "a", Memory: wire.Memory{Seeds: seeds, Lease: 2 * time.Second, Floor: floor}, Addrs: []string{"10.0.0.2:7946"}}
}

func fixture(t testing.TB) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", "v2", stateFile))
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

func TestFormatVersion2(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v2")))
	_, state := open(t, dir)
	assert.Equal(t, sample(6), state)
	assert.Equal(t, fixture(t), encode(*state))
}

func TestFormatVersion1IsMigrated(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	s, state := open(t, dir)
	want := &wire.State{
		Name: "a", Addrs: []string{"10.0.0.2:7946"},
		Memory: wire.Memory{Seeds: wire.SeedList{Names: []string{"a", "b"}}, Lease: 3 * time.Second, Floor: 12},
	}
	require.Equal(t, want, state)
	assert.True(t, state.Seeds.Migrated())

	require.NoError(t, s.Save(*state))
	_, state = reopen(t, s)
	assert.Equal(t, want, state, "it is still migrated after a write in the new format")
}

func TestADirectoryThatIsDeletedInUseIsNoticedAndPutBack(t *testing.T) {
	for _, lost := range []string{".", lockFile, stateFile} {
		s, _ := open(t, filepath.Join(t.TempDir(), "data"))
		require.NoError(t, s.Save(*sample(6)))
		require.NoError(t, s.Check())
		require.NoError(t, os.RemoveAll(s.path(lost)))
		require.ErrorContains(t, s.Check(), "has lost its files", lost)

		require.NoError(t, s.Save(*sample(7)))
		require.NoError(t, s.Check())
		_, _, err := Open(s.dir)
		require.ErrorIs(t, err, errInUse)
		_, state := reopen(t, s)
		assert.Equal(t, sample(7), state)
	}
}

func TestADeletedDirectoryThatAnotherNodeHasTakenIsLeftAlone(t *testing.T) {
	first, _ := open(t, filepath.Join(t.TempDir(), "data"))
	require.NoError(t, os.RemoveAll(first.dir))
	second, _ := open(t, first.dir)
	theirs := &wire.State{Name: "other"}
	require.NoError(t, second.Save(*theirs))
	require.ErrorIs(t, first.Save(*sample(6)), errInUse)

	require.NoError(t, second.Close())
	require.ErrorContains(t, first.Save(*sample(6)), `it now belongs to the node "other"`)
	_, state := open(t, first.dir)
	assert.Equal(t, theirs, state)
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
		"newer":     {sealed(version+1, []byte("anything")), "has format 3, and this release reads formats 1 and 2: run the newer release"},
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
	for done, want := range []int64{6, 6, 7, 7} {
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
		require.NoError(t, os.WriteFile(s.path(tempFile), torn, 0o600))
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

	require.NoError(t, os.Mkdir(s.path(tempFile), 0o700)) // Even root cannot write that.
	require.ErrorContains(t, s.Save(*sample(7)), "DataDir")
	s, state := reopen(t, s)
	assert.Equal(t, sample(6), state)

	require.Error(t, s.Save(*sample(7)))
	require.NoError(t, os.Remove(s.path(tempFile)))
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
		for _, file := range [][]byte{data, sealed(1, data), sealed(version, data)} {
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
