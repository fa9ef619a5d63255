package main

import (
	"os"
	"regexp"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/internal/settings"
)

// A misspelt setting in the environment would be ignored in silence.
func TestDeploymentsUseSettingsThatExist(t *testing.T) {
	var envNames []string
	agentVerb().Flags().VisitAll(func(f *pflag.Flag) { envNames = append(envNames, settings.Variable(f.Name)) })
	for _, name := range []string{"kubernetes.yaml", "peerlock.service", "README.md"} {
		text, err := os.ReadFile("../../deploy/" + name)
		require.NoError(t, err)
		used := regexp.MustCompile(`PEERLOCK_\w+`).FindAllString(string(text), -1)
		require.NotEmpty(t, used, name)
		require.Subset(t, envNames, used, name)
	}
}

func TestTheUnitAllowsTheSocketsThatAnAgentNeeds(t *testing.T) {
	text, err := os.ReadFile("../../deploy/peerlock.service")
	require.NoError(t, err)
	for _, family := range []string{"AF_INET", "AF_INET6", "AF_UNIX", "AF_NETLINK"} {
		require.Regexp(t, `(?m)^RestrictAddressFamilies=[\w ]*\b`+family+`\b`, string(text))
	}
}
