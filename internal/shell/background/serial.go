package background

import "sync/atomic"

// A Serial runs tasks one at a time, in order, on the goroutines that submit them. A goroutine that finds a task
// running leaves its own for that task's goroutine to run.
//
// A mutex would not do in a busy program. It passes to a goroutine that has been waiting, and everything then stops
// until the scheduler gets to that goroutine.
type Serial struct {
	tasks   chan Task
	running atomic.Bool
}

// A Task is work that must not overlap with other tasks. It may return more work that need not keep them waiting.
type Task func() (afterwards func())

// NewSerial returns a Serial in which up to capacity tasks can wait.
func NewSerial(capacity int) *Serial { return &Serial{tasks: make(chan Task, capacity)} }

// Do submits a task, and may return before it has run. It waits only if the queue is full. A task must not call Do,
// because nothing could then empty a full queue.
func (s *Serial) Do(task Task) {
	s.tasks <- task
	s.run()
}

// TryDo is like Do, but drops the task if the queue is full.
func (s *Serial) TryDo(task Task) {
	select {
	case s.tasks <- task:
	default:
	}
	s.run()
}

// Wait runs f as a task, and returns when it has run.
func (s *Serial) Wait(f func()) {
	done := make(chan struct{})
	s.Do(func() func() {
		defer close(done)
		f()
		return nil
	})
	<-done
}

func (s *Serial) run() {
	for len(s.tasks) > 0 && s.running.CompareAndSwap(false, true) {
		var afterwards func()
		select {
		case task := <-s.tasks:
			afterwards = task()
		default:
		}
		s.running.Store(false)
		if afterwards != nil {
			afterwards()
		}
	}
}
