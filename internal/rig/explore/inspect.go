package explore

import (
	"encoding/binary"
	"reflect"
	"slices"
	"sync"

	"github.com/peerlock/peerlock/internal/algo"
)

// Fingerprint returns a string that is equal for two machines exactly if they are in the same state,
// clock included. It reads their private fields, so that the algorithms need no code for the sake of
// tests, and a new field cannot be overlooked.
func Fingerprint(machine algo.Algorithm) string {
	var p printer
	p.print(reflect.ValueOf(machine))
	return string(p.bytes)
}

// Remembered returns how many names a machine must keep, and how many it caches.
func Remembered(machine algo.Algorithm) (busy, idle int) {
	table := reflect.ValueOf(machine).Elem().FieldByName("names").Elem()
	idle = int(table.FieldByName("idlers").Int())
	return table.FieldByName("slots").Len() - idle, idle
}

type printer struct {
	bytes []byte
	seen  []uintptr
}

func (p *printer) print(v reflect.Value) {
	switch {
	case v.CanInt():
		p.number(uint64(v.Int()))
	case v.CanUint():
		p.number(v.Uint())
	case v.Kind() == reflect.Bool && v.Bool():
		p.number(1)
	case v.Kind() == reflect.Bool:
		p.number(0)
	case v.Kind() == reflect.String:
		p.number(uint64(v.Len()))
		p.bytes = append(p.bytes, v.String()...)
	case v.Kind() == reflect.Slice:
		p.number(uint64(v.Len()))
		for i := range v.Len() {
			p.print(v.Index(i))
		}
	case v.Kind() == reflect.Struct:
		for _, i := range stateFields(v.Type()) {
			p.print(v.Field(i))
		}
	case v.Kind() == reflect.Pointer:
		i := slices.Index(p.seen, v.Pointer())
		if p.number(uint64(i + 1)); i < 0 {
			if p.seen = append(p.seen, v.Pointer()); !v.IsNil() {
				p.print(v.Elem())
			}
		}
	default:
		panic("explore: cannot fingerprint a " + v.Type().String())
	}
}

func (p *printer) number(n uint64) { p.bytes = binary.AppendUvarint(p.bytes, n) }

// notState names the fields that decide nothing: a machine's outputs, and the ways in which an
// algo.Table finds or makes a slot quickly. Its lists lead to every slot.
var notState = []string{"out", "marks", "slots", "last", "spare"}

var fieldCache sync.Map // From a reflect.Type to its stateFields.

func stateFields(t reflect.Type) []int {
	if fields, known := fieldCache.Load(t); known {
		return fields.([]int)
	}
	var fields []int
	for i := range t.NumField() {
		if !slices.Contains(notState, t.Field(i).Name) {
			fields = append(fields, i)
		}
	}
	fieldCache.Store(t, fields)
	return fields
}
