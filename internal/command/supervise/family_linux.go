package supervise

import (
	"bytes"
	"cmp"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A family is the command's descendants, wherever they have moved.
type family struct {
	strangers map[identity]bool // The processes that were there before the command.
}

// An identity tells a process from a later one with the same id.
type identity struct {
	pid   int
	birth string
}

// An entry is a process in /proc.
type entry struct {
	identity
	parent, group int
}

// adopt makes the command die with this process, and makes this process the parent of its orphans,
// so that each descendant stays below it. Children that it has inherited are none of the command's.
func (f *family) adopt(attr *syscall.SysProcAttr, inherited bool) error {
	if inherited {
		f.strangers = map[identity]bool{}
		for _, e := range readProc() {
			f.strangers[e.identity] = true
		}
	}
	attr.Pdeathsig = unix.SIGKILL
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// list returns the descendants, zombies included. It may miss one that is born or orphaned meanwhile.
func (f *family) list() []process {
	children, outsiders := map[int][]entry{}, map[int]int{}
	for _, e := range readProc() {
		outsiders[e.group]++
		if !f.strangers[e.identity] {
			children[e.parent] = append(children[e.parent], e)
		}
	}
	all := []process{{pid: os.Getpid()}}
	for i := 0; i < len(all); i++ {
		for _, e := range children[all[i].pid] {
			all = append(all, process{pid: e.pid, group: e.group, target: e.pid, root: cmp.Or(all[i].root, e.pid)})
			outsiders[e.group]--
		}
		delete(children, all[i].pid)
	}
	for i, p := range all {
		if p.group > 1 && outsiders[p.group] == 0 {
			all[i].target = -p.group
		}
	}
	return all[1:]
}

// readProc lists the machine's processes, or none if /proc is missing or of another namespace.
func readProc() (all []entry) {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return nil
	}
	names, _ := os.ReadDir("/proc")
	for _, name := range names {
		if pid, err := strconv.Atoi(name.Name()); err == nil {
			stat, _ := os.ReadFile("/proc/" + name.Name() + "/stat")
			// The program's name, in brackets, may hold anything. The third field follows it.
			if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 19 {
				parent, _ := strconv.Atoi(fields[1])
				group, _ := strconv.Atoi(fields[2])
				all = append(all, entry{identity{pid, fields[19]}, parent, group})
			}
		}
	}
	return all
}

// readsPipe reports whether the input of a process is a pipe, other than that of this one. It reads
// the link and not the file, which could be on a disk that hangs.
func readsPipe(pid int) bool {
	input, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/fd/0")
	own, _ := os.Readlink("/proc/self/fd/0")
	return strings.HasPrefix(input, "pipe:") && input != own
}
