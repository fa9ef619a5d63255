package guest

// A nameIndex records which names this process's holds keep.
//
// On a member, a lost hold keeps the process's other callers out until it is released. A guest's host may have forgotten
// a lost hold by then, so the guest enforces that itself. The index has each exclusive hold that is valid or lost, and
// each shared hold that is lost. It has no entry for a name with neither.
type nameIndex map[string]nameUse

type nameUse struct {
	writer      *call
	lostReaders int
}

// add records a hold that has just been granted or lost.
func (x nameIndex) add(c *call) {
	if c.spec.Shared && !c.lost() {
		return
	}
	for _, name := range c.lockNames() {
		use := x[name]
		if c.spec.Shared {
			use.lostReaders++
		} else {
			use.writer = c
		}
		x[name] = use
	}
}

// remove undoes add. It is called before the hold's state changes.
func (x nameIndex) remove(c *call) {
	for _, name := range c.lockNames() {
		use := x[name]
		if use.writer == c {
			use.writer = nil
		} else if c.spec.Shared && c.lost() {
			use.lostReaders--
		}
		if x[name] = use; use == (nameUse{}) {
			delete(x, name)
		}
	}
}

// blocks reports whether a lost hold keeps a call out.
func (x nameIndex) blocks(c *call) bool { return x.blockedName(c) != "" }

// blockedName returns a name at which a lost hold keeps a call out, or "".
func (x nameIndex) blockedName(c *call) string {
	for _, name := range c.lockNames() {
		use := x[name]
		lostWriter := use.writer != nil && use.writer.lost()
		if lostWriter || use.lostReaders > 0 && !c.spec.Shared {
			return name
		}
	}
	return ""
}
