package explore

import (
	"encoding/binary"
	"reflect"
	"slices"
	"sync"

	"github.com/peerlock/peerlock/internal/algo"
)

// Fingerprint returns a string that is equal for two machines exactly if they are in the same state,
// clock included. It reads every field that is not tagged `state:"-"`, so a new one cannot be overlooked,
// and panics at one that it cannot read, such as a map.
func Fingerprint(machine algo.Algorithm) string {
	var p printer
	p.print(reflect.ValueOf(machine))
	return string(p.bytes)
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
	case v.Kind() == reflect.Slice, v.Kind() == reflect.Array:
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

var fieldCache sync.Map // From a reflect.Type to its stateFields.

func stateFields(t reflect.Type) []int {
	if fields, known := fieldCache.Load(t); known {
		return fields.([]int)
	}
	var fields []int
	for i := range t.NumField() {
		if t.Field(i).Tag.Get("state") != "-" {
			fields = append(fields, i)
		}
	}
	fieldCache.Store(t, fields)
	return fields
}
