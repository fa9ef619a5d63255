//go:build !unix

package supervise

import (
	"errors"
	"os"
)

// ErrUnsupported says why this package does not work on this system. Callers check it first, so the rest of this file
// exists only to let them compile.
var ErrUnsupported = errors.New("this system lacks the process groups of Unix, which stop a command in time")

type Signals struct{ C <-chan os.Signal }

func CatchSignals() *Signals                                        { return &Signals{} }
func (*Signals) Ends(os.Signal) bool                                { return true }
func (*Signals) Finish()                                            {}
func (*Signals) Start(string, []string, []string) (*Command, error) { return nil, ErrUnsupported }

func (*Signals) RunGuardian() (Outcome, error) { return Outcome{}, ErrUnsupported }

type Guardian struct{ Parent int }

func AsGuardian() (*Guardian, error)     { return nil, ErrUnsupported }
func (*Guardian) CatchSignals() *Signals { return &Signals{} }

type Command struct{ Dead <-chan Outcome }

func (*Command) Forward(os.Signal) {}
func (*Command) Terminate()        {}
func (*Command) Kill()             {}
