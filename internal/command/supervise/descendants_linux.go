package supervise

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// descendants finds the command's descendants, whichever group or session they have moved to.
type descendants struct {
	preexisting map[identity]bool // preexisting has the processes that were below this one before the command started.
}

// An identity distinguishes a process from a later one with the same id.
type identity struct {
	pid   int
	birth string
}

// dieWithParent has the kernel kill a process when its parent dies. A change of user undoes that.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = unix.SIGKILL }

// rename changes the name under which ps and killall know this process, if /proc is there.
func rename(name string) { _ = os.WriteFile("/proc/self/comm", []byte(name), 0) }

// becomeSubreaper makes this process the parent of the command's orphans, so that every descendant stays below it.
// Children that this process already has do not count as the command's.
func (f *descendants) becomeSubreaper(inherited bool) error {
	if inherited {
		preexisting := map[identity]bool{}
		for _, p := range f.list() {
			preexisting[readStat(p.pid).identity] = true
		}
		f.preexisting = preexisting
	}
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// list returns the descendants, zombies included. It may miss one that is born or orphaned meanwhile,
// and finds none if /proc is missing or of another namespace.
func (f *descendants) list() []process {
	self := os.Getpid()
	if link, _ := os.Readlink("/proc/self"); link != strconv.Itoa(self) {
		return nil
	}
	children := readChildren
	if _, err := os.Stat(fmt.Sprintf("/proc/self/task/%d/children", self)); err != nil {
		children = scanChildren()
	}
	all, found := []process{{pid: self}}, map[int]bool{}
	for i := 0; i < len(all); i++ {
		for _, pid := range children(all[i].pid) {
			if s := readStat(pid); !found[pid] && !f.preexisting[s.identity] {
				found[pid] = true
				all = append(all, process{pid: pid, group: s.group, target: pid, root: cmp.Or(all[i].root, pid)})
			}
		}
	}
	for i, p := range all {
		if found[p.group] {
			all[i].target = -p.group
		}
	}
	return all[1:]
}

// readChildren returns the children of a process. Its cost does not grow with the number of processes on the machine,
// which matters between SIGKILL and the deadline.
func readChildren(pid int) (children []int) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/children", pid, thread.Name()))
		for field := range strings.FieldsSeq(string(text)) {
			if child, err := strconv.Atoi(field); err == nil {
				children = append(children, child)
			}
		}
	}
	return children
}

// scanChildren reads every process of the machine, for a kernel that keeps no lists of children.
func scanChildren() func(pid int) []int {
	children := map[int][]int{}
	names, _ := os.ReadDir("/proc")
	for _, name := range names {
		if pid, err := strconv.Atoi(name.Name()); err == nil {
			parent := readStat(pid).parent
			children[parent] = append(children[parent], pid)
		}
	}
	return func(pid int) []int { return children[pid] }
}

// A stat is what /proc says about a process. For a process that is gone or hidden, it has only the id.
type stat struct {
	identity
	parent, group int
}

func readStat(pid int) stat {
	s := stat{identity: identity{pid: pid}}
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The program's name, in brackets, may hold anything. The third field follows it.
	if fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:])); len(fields) > 19 {
		s.parent, _ = strconv.Atoi(fields[1])
		s.group, _ = strconv.Atoi(fields[2])
		s.birth = fields[19]
	}
	return s
}

// readsPipe reports whether the input of a process is a pipe, other than that of this one. It reads
// the link and not the file, which could be on a disk that hangs.
func readsPipe(pid int) bool {
	input, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/fd/0")
	own, _ := os.Readlink("/proc/self/fd/0")
	return strings.HasPrefix(input, "pipe:") && input != own
}
