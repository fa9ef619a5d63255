package modelcheck

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// maxDepth stops the recursion into a slice or map that contains itself, before the stack overflows.
const maxDepth = 10_000

// Fingerprint returns a string that is equal for two values of one type exactly if they are in the same state. It reads
// every field that is not tagged `state:"-"`, so a new field cannot be overlooked. It panics with an [Unreadable] at a
// value that it cannot read, such as a function.
func Fingerprint[T any](value T) string {
	var p printer
	p.print(reflect.ValueOf(value), 0)
	return string(p.bytes)
}

// Unreadable is the error of a type that has no fingerprint.
type Unreadable struct{ reflect.Type }

func (u Unreadable) Error() string { return fmt.Sprintf("a %v cannot be compared", u.Type) }

type printer struct {
	bytes []byte
	seen  []pointer
}

// A pointer includes its type, because a struct and its first field share an address.
type pointer struct {
	address uintptr
	to      reflect.Type
}

func (p *printer) print(v reflect.Value, depth int) {
	switch depth++; {
	case depth > maxDepth:
		panic(Unreadable{v.Type()})
	case (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.IsNil():
		p.number(math.MaxUint64)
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
			p.print(v.Index(i), depth)
		}
	case v.Kind() == reflect.Struct:
		for _, i := range stateFields(v.Type()) {
			p.print(v.Field(i), depth)
		}
	case v.Kind() == reflect.Pointer:
		at := pointer{v.Pointer(), v.Type()}
		i := slices.Index(p.seen, at)
		if v.IsNil() {
			p.number(0)
		} else if p.number(uint64(i + 2)); i < 0 {
			p.seen = append(p.seen, at)
			p.print(v.Elem(), depth)
		}
	case v.CanFloat():
		p.number(math.Float64bits(v.Float()))
	case v.Kind() == reflect.Map:
		p.entries(v, depth)
	case v.Kind() == reflect.Interface && v.IsNil():
		p.number(0)
	case v.Kind() == reflect.Interface:
		p.print(reflect.ValueOf(v.Elem().Type().String()), depth)
		p.print(v.Elem(), depth)
	default:
		panic(Unreadable{v.Type()})
	}
}

// entries prints a map in the order of its keys' fingerprints.
func (p *printer) entries(v reflect.Value, depth int) {
	type entry struct {
		key   string
		value reflect.Value
	}
	var entries []entry
	for key, value := range v.Seq2() {
		q := printer{seen: slices.Clip(p.seen)}
		q.print(key, depth)
		entries = append(entries, entry{string(q.bytes), value})
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.key, b.key) })
	p.number(uint64(len(entries)))
	for _, e := range entries {
		p.bytes = append(p.bytes, e.key...)
		p.print(e.value, depth)
	}
}

func (p *printer) number(n uint64) { p.bytes = binary.AppendUvarint(p.bytes, n) }

var fieldCache sync.Map // The keys are of type reflect.Type, and the values are the results of stateFields.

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
