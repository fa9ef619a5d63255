package locks

// An Snapshot is all that a caller can see of a Request. A host sends it to the guest that the request is for.
type Snapshot struct {
	State   State
	Fence   int64
	Wanted  bool
	Closing bool
	Awaited string // Empty if it is the request's own name.
	Cycle   []Link
	Why     string // Of a denial.
}

// Snapshot returns what can be seen of r.
func (r *Request) Snapshot() Snapshot {
	image := Snapshot{State: r.State(), Fence: r.fence, Wanted: r.wanted, Closing: r.closing}
	if x := r.more; x != nil {
		image.Awaited, image.Cycle, image.Why = nameOf(x.awaits), x.cycle, x.why
	}
	return image
}

// Mirror makes a request that belongs to no Machine look like the image, and tells its observer.
func (r *Request) Mirror(name string, image Snapshot) {
	if r.name == "" {
		r.name = name
	}
	if r.fence != image.Fence { // Once granted, it is read without a lock.
		r.fence = image.Fence
	}
	r.wanted, r.closing = image.Wanted, image.Closing
	if image.Awaited != "" || image.Cycle != nil || image.Why != "" {
		x := r.extras()
		x.awaits, x.cycle, x.why = lockKey(image.Awaited), image.Cycle, image.Why
	}
	r.set(image.State)
}

// Answer ends a query that belongs to no Machine, and tells its observer.
func (q *Query) Answer(report *Report) {
	q.report = report
	if q.Observer != nil {
		q.Observer.Changed()
	}
}
