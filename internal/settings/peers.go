package settings

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/peerlock/peerlock/kubernetes"
	"github.com/peerlock/peerlock/lan"
	"github.com/peerlock/peerlock/mutex"
)

// Peers holds the settings by which a member or a guest finds the members of its cluster.
type Peers struct {
	site     string
	join     []string
	selector string
}

// AddFlags adds a flag for each setting.
func (p *Peers) AddFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&p.join, "join", nil, "some members' `addresses` or DNS names, separated by commas, spaces or newlines")
	flags.StringVar(&p.site, "lan", "", "find the members of this `site` on the local network, by mDNS")
	flags.StringVar(&p.selector, "kubernetes", "", "the members are the pods that match this `selector`, in place of --join and --expect")
}

// CheckTyped checks the flags of the command line, before the environment is read. A --lan with no value would otherwise
// take the next flag as its site.
func (p *Peers) CheckTyped(flags *pflag.FlagSet) error {
	if flags.Changed("lan") && (p.site == "" || strings.HasPrefix(p.site, "-")) {
		return errors.New("--lan needs the name that the site's machines share, as in --lan site-7")
	}
	return nil
}

// Given returns the flags that are set.
func (p *Peers) Given() (flags []string) {
	if p.join != nil {
		flags = append(flags, "--join")
	}
	if p.selector != "" {
		flags = append(flags, "--kubernetes")
	}
	if p.site != "" {
		flags = append(flags, "--lan")
	}
	return flags
}

// Apply sets the fields Join, Discover and Roster.
func (p *Peers) Apply(cfg *mutex.Config) error {
	if cfg.Join = p.join; p.site != "" {
		cfg.Discover = lan.Peers(p.site)
	}
	if p.selector != "" {
		if os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
			return errors.New("--kubernetes works only in a pod; elsewhere, use --join and --expect, or --local")
		}
		cfg.Roster = kubernetes.Pods(p.selector)
	}
	return nil
}
