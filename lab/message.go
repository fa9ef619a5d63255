package lab

import (
	"fmt"
	"reflect"
	"strings"
	"unsafe"

	"github.com/peerlock/peerlock/internal/modelcheck"
)

// A message is what a node has sent. It never changes.
type message struct {
	to          int
	value       any // value is a *M.
	fingerprint string
	text        string
}

// A detail says how much of a sent message is recorded. Recording takes time, so each caller asks for the least it
// needs.
type detail uint8

const (
	nothing  detail = iota // Record nothing, because the step is only being replayed.
	compared               // Record the value and the fingerprint.
	shown                  // Record the text as well.
)

// capture records a message that a node sends.
func capture[M any](to int, m M, d detail) *message {
	if d == nothing {
		return nil
	}
	captured := &message{to: to, fingerprint: modelcheck.Fingerprint(&m)} // This panics on a value that clone cannot copy.
	copied := clone(m)
	if captured.value = &copied; d == shown {
		captured.text = describe(m)
	}
	return captured
}

// describe formats a message on one line. It includes the type's name where that helps to tell messages apart.
func describe[M any](m M) string {
	text := strings.TrimPrefix(fmt.Sprintf("%+v", m), "&")
	v := reflect.Indirect(reflect.ValueOf(m))
	switch _, custom := any(m).(fmt.Stringer); {
	case custom || !v.IsValid():
	case text == "{}" && v.Type().Name() != "":
		text = v.Type().Name()
	case reflect.TypeFor[M]().Kind() != reflect.Interface:
	case v.Kind() == reflect.Struct:
		text = v.Type().Name() + text
	default:
		text = v.Type().Name() + "(" + text + ")"
	}
	return strings.Join(strings.Fields(text), " ")
}

// clone returns a value that shares no memory with m, as if it had crossed a network.
func clone[M any](m M) M {
	detach(reflect.ValueOf(&m).Elem(), map[any]reflect.Value{})
	return m
}

// detach replaces everything that v points to with a copy. The copies map holds the copy of each pointer seen so far.
func detach(v reflect.Value, copies map[any]reflect.Value) {
	copyOf := func(old reflect.Value) reflect.Value {
		fresh := reflect.New(old.Type()).Elem()
		fresh.Set(old)
		detach(fresh, copies)
		return fresh
	}
	if v.IsZero() {
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Tag.Get("state") != "-" { // NewAt is needed because reflect will not set an unexported field.
				detach(reflect.NewAt(field.Type, unsafe.Pointer(value.UnsafeAddr())).Elem(), copies)
			}
		}
	case reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			detach(v.Index(i), copies)
		}
	case reflect.Map:
		fresh := reflect.MakeMap(v.Type())
		for key, value := range v.Seq2() {
			fresh.SetMapIndex(copyOf(key), copyOf(value))
		}
		v.Set(fresh)
	case reflect.Interface:
		v.Set(copyOf(v.Elem()))
	case reflect.Pointer:
		fresh, known := copies[v.Interface()]
		if !known {
			fresh = reflect.New(v.Type().Elem())
			copies[v.Interface()] = fresh
			fresh.Elem().Set(v.Elem())
			detach(fresh.Elem(), copies)
		}
		v.Set(fresh)
	}
}
