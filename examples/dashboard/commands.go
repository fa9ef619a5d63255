package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const help = `Type a command. The members are a, b, c and so on, and the guests web-1, web-2.
  kill NODE...    start NODE...    end processes at once, and start them again
  pause NODE...   resume NODE...   freeze processes, as a long garbage collection would
  cut NODE...                      cut nodes off from the rest, as in: cut d e
  unlink NODE NODE                 break one link
  heal                             mend every link
  deadlock                         have the first three members wait for each other
  hold NODE NAME [NOTE]            take a lock and keep it; "Go quotes" may hold any bytes
  load NODE COUNT                  take that many locks and keep them
  quit`

// wordPattern matches a word, or a string in Go's quotes.
var wordPattern = regexp.MustCompile(`"(\\.|[^"\\])*"|\S+`)

// obey carries out one command.
func obey(c *cluster, line string, quit func()) error {
	words := wordPattern.FindAllString(line, -1)
	if len(words) == 0 {
		return nil
	}
	for i, word := range words {
		if unquoted, err := strconv.Unquote(word); err == nil {
			words[i] = unquoted
		}
	}
	verb, args := strings.ToLower(words[0]), words[1:]
	forEach := map[string]func(*process) error{"kill": (*process).kill, "start": (*process).start, "pause": (*process).pause, "resume": (*process).resume}
	switch {
	case forEach[verb] != nil && len(args) > 0:
		return c.each(args, forEach[verb])
	case verb == "cut" && len(args) > 0:
		return c.each(args, func(p *process) error {
			c.unlink(p, slices.DeleteFunc(slices.Clone(c.processes), func(other *process) bool { return slices.ContainsFunc(args, other.is) })...)
			return nil
		})
	case verb == "unlink" && len(args) == 2:
		return c.each(args[:1], func(a *process) error {
			return c.each(args[1:], func(b *process) error { c.unlink(a, b); return nil })
		})
	case verb == "heal":
		c.heal()
	case verb == "deadlock":
		return deadlock(c)
	case verb == "hold" && (len(args) == 2 || len(args) == 3):
		return c.each(args[:1], sending(order{Hold: []byte(args[1]), Note: []byte(strings.Join(args[2:], ""))}))
	case verb == "load" && len(args) == 2:
		count, err := strconv.Atoi(args[1])
		if err != nil || count < 1 {
			return fmt.Errorf("the count is %q: give a number, as in: load a 100000", args[1])
		}
		return c.each(args[:1], sending(order{Load: count}))
	case verb == "quit":
		quit()
	default:
		return errors.New("that is no command, or it lacks a word\n" + help)
	}
	return nil
}

func sending(o order) func(*process) error { return func(p *process) error { return p.send(o) } }

// deadlock has each of a few members hold one account, and then wait for that of the next.
func deadlock(c *cluster) (err error) {
	size := min(3, len(c.memberAddrs))
	account := func(i int) []byte { return fmt.Append(nil, "account/", i%size+1) }
	for i, p := range c.processes[:size] {
		err = errors.Join(err, p.send(order{Hold: account(i), Then: account(i + 1)}))
	}
	return err
}
