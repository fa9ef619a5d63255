package settings

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

const prefix = "PEERLOCK_"

// Variable returns the name of the environment variable that sets a flag.
func Variable(flag string) string {
	return prefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// nodeVariables returns the variables that set up a node.
func nodeVariables() []string {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(Node).AddFlags(flags)
	names := []string{secretVariable}
	flags.VisitAll(func(f *pflag.Flag) { names = append(names, Variable(f.Name)) })
	return slices.Sorted(slices.Values(names))
}

// commandSettings are what the command and the clients of a gateway read or set, beyond the settings of a node. A program
// may share its environment with them, as when it runs under "peerlock run".
var commandSettings = strings.Fields(`
	addr busy-exit can-lose dashboard dashboard-host events fence gateway groups guardian-fd http limit listen listen-cert listen-key
	lock nodes note once only out outer page-addr prefix shared since skip tethered timeout token token-file trace-dir try turns work yes`)

// serviceLink matches the variables that Kubernetes sets for a Service whose name begins with "peerlock".
var serviceLink = regexp.MustCompile(`^\w+_(SERVICE_(HOST|PORT)\w*=|PORT_\d+_(TCP|UDP|SCTP)\w*=|PORT=(tcp|udp|sctp)://)`)

// Known reports whether peerlock reads or sets a variable.
func Known(name string) bool {
	return slices.Contains(nodeVariables(), name) || slices.ContainsFunc(commandSettings, func(s string) bool { return Variable(s) == name })
}

// CheckSpelling returns an error that names the variables which look like peerlock's, but which nothing reads.
func CheckSpelling() error {
	var unknown []string
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		upper := strings.ToUpper(strings.TrimSpace(name))
		if !strings.HasPrefix(upper, prefix) || serviceLink.MatchString(entry) {
			continue
		}
		if read := Known(upper) && os.Getenv(upper) == value; !read { // Only Windows ignores the case of a name.
			unknown = append(unknown, name)
		}
	}
	if unknown == nil {
		return nil
	}
	slices.Sort(unknown)
	return fmt.Errorf("no setting is called %q: correct or unset that; the settings are %s", unknown, strings.Join(nodeVariables(), ", "))
}

var flagInText = regexp.MustCompile(`(^|\s)--[a-z-]+`)

// AsVariables rewords a message so that it names variables in place of flags.
func AsVariables(message string) string {
	return flagInText.ReplaceAllStringFunc(message, func(match string) string {
		space, flag, _ := strings.Cut(match, "--")
		return space + Variable(flag)
	})
}
