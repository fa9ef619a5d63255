package mutants

import "testing"

func TestTries(t *testing.T) {
	unit := func(test, says string) catcher { return catcher{pkg: "internal/core/locks", test: test, says: says} }
	check(t, []mutant{
		{
			name: "a reader's try waits behind a reader that waits", file: "internal/core/locks/read_try.go",
			old: "rt.sendIfSpare(from, HolderFound(probe))", new: "_ = from", caughtBy: breaks("tries"),
		},
		{
			name: "another reader refuses a reader's try", file: "internal/core/locks/read_try.go",
			old: "return l.keepsOut(algo.Shared) ||", new: "return !l.idle() ||", caughtBy: breaks("tries"),
		},
		{
			name: "a reader's try asks for a writer only once", file: "internal/core/locks/read_try.go",
			old: "t.lock.claimant != t.id", new: "false", caughtBy: unit("TestAReadersTryAsksAgainForAWriter", "is waiting"),
		},
		{
			name: "a try for several names waits for a holder elsewhere", file: "internal/core/locks/multilock.go",
			old: "k.awaited, k.try)", new: "k.awaited, false)", caughtBy: breaks("tries"),
		},
		{
			name: "a try for several names waits for a local holder", file: "internal/core/locks/multilock.go",
			old: "k.try && k.waits.table.busy(k.awaited)", new: "false", caughtBy: breaks("tries"),
		},
		{
			name: "a try at a semaphore queues behind a waiter", file: "internal/core/locks/semaphore.go",
			old: "role == Gate && s.try:", new: "false:", caughtBy: breaks("tries"),
		},
	})
}
