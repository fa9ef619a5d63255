// Package lists iterates over the lists of package container/list.
package lists

import (
	"container/list"
	"iter"
)

// Values yields the values of l, which are all of type T, from front to back. The loop may remove the current element.
func Values[T any](l *list.List) iter.Seq[T] {
	return func(yield func(T) bool) {
		for e := l.Front(); e != nil; {
			next := e.Next()
			if !yield(e.Value.(T)) {
				return
			}
			e = next
		}
	}
}
