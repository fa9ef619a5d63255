package shares

// RegistrySuffix follows the name of a share in the name of the lock through which its callers find each other.
const RegistrySuffix = "/sharers"

// CountIn returns the count of parts that a note of the registry states, or zero. Only a caller's first note states it.
func CountIn(note string) int {
	f := fields{rest: note}
	f.next("caller")
	f.next("version")
	if f.number("chunk") != 1 {
		return 0
	}
	f.next("of")
	f.next("node")
	if count := f.number("count"); f.err == nil {
		return int(min(count, MaxParts))
	}
	return 0
}
