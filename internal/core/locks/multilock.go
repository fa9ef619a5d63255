package locks

import "slices"

// A multiLock is a request for several names. Every node takes names one at a time in sorted order, so these requests form
// no cycle. The fence is taken last, so it is above the earlier fences of each name.
//
// Its invariant is that its tickets are for the first of its keys, and that all but the last ticket are admitted.
type multiLock struct {
	kindBase
	waits   *waits
	request *Request
	keys    []string // keys is sorted, and has no repeats.
	awaited string   // awaited is the key of the latest ticket, even after the tickets are removed.
	try     bool     // try is true if the request fails at the first name that is taken.
}

func newMultiLock(w *waits, r *Request, names []string, try bool) *multiLock {
	r.name = names[0]
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = lockKey(name)
	}
	slices.Sort(keys)
	return &multiLock{waits: w, request: r, keys: slices.Compact(keys), try: try}
}

// multiLock returns the state of a request for several names, or nil for any other request.
func (r *Request) multiLock() *multiLock {
	k, _ := r.kind.(*multiLock)
	return k
}

func (k *multiLock) start() { k.queueNext() }

func (k *multiLock) awaitedTicket() *ticket { return k.last() }
func (k *multiLock) keptTickets() []*ticket { return k.tickets }

func (k *multiLock) admitted(*ticket) {
	if len(k.tickets) < len(k.keys) {
		k.queueNext()
	} else {
		k.waits.grant(k.request, k.waits.nextFence())
	}
}

func (k *multiLock) refused(*ticket) { k.waits.fail(k.request, Refused) }

func (k *multiLock) queueNext() {
	k.awaited = k.keys[len(k.tickets)]
	if k.try && k.waits.table.busy(k.awaited) {
		k.waits.fail(k.request, Refused)
		return
	}
	k.add(k.waits.table, k.request, k.awaited, k.try)
	k.request.notify()
}
