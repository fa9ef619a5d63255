package trace

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const grantText = `{"v":1,"time":"2030-01-02T03:04:05Z","node":"a","event":"grant","cluster":"ab","epoch":2,"lamport":7,` +
	`"name":"x\n\u001b","mode":"exclusive","fence":"9007199254740993"}`

var grant = Line{
	Version: 1, Time: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), Node: "a", Event: Grant,
	Cluster: "ab", Epoch: 2, Lamport: 7, Name: "x\n\x1b", Mode: "exclusive", Fence: 1<<53 + 1,
}

func TestWriteKeepsToVersion1(t *testing.T) {
	var text strings.Builder
	require.NoError(t, Write(&text, []Line{grant, grant}))
	require.Equal(t, grantText+"\n"+grantText+"\n", text.String())
}

func TestReadTakesFilesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{
		grantText,
		"\ufeff" + grantText + "\r\n\r\n",
		grantText + "\n" + grantText[:30],
		grantText + "\n" + grantText[:30] + "\n",
		grantText + strings.Repeat("\x00", 2*maxLine),
		grantText[:30] + "\x00\x00" + grantText[50:] + "\n" + grantText + "\n",
		"\xff\xfe" + wide(grantText+"\r\n"),
		"\xff\xfe" + wide(grantText + "\r\n" + grantText)[:2*len(grantText)+9],
		strings.Replace(grantText, `"v":1`, `"v":1,"added":true`, 1),
	} {
		lines, err := Read(strings.NewReader(text))
		require.NoError(t, err)
		require.Equal(t, []Line{grant}, lines)
	}
}

// wide turns ASCII into UTF-16.
func wide(text string) string { return strings.Join(strings.Split(text, ""), "\x00") + "\x00" }

func TestReadGoesOnWhereARestartedNodeAppended(t *testing.T) {
	for cut := range len(grantText) + 1 {
		for _, padding := range []string{"", "\x00\x00"} {
			lines, err := Read(strings.NewReader(grantText + "\n" + grantText[:cut] + padding + grantText + "\n"))
			require.NoError(t, err)
			require.Equal(t, slices.Repeat([]Line{grant}, 2+cut/len(grantText)), lines)
		}
	}
}

func TestReadNamesTheBadLine(t *testing.T) {
	for text, want := range map[string]string{
		"hello":                         "line 1 is not from a peerlock trace",
		grantText + "\n{\n" + grantText: "line 2 is not from a peerlock trace",
		grantText[:30]:                  "cut short",
		"\x00\x00\x00":                  "NUL bytes",
		wide(grantText):                 "UTF-16",
		"log: " + grantText + "\n":      "line 1 is not from a peerlock trace",
		`{"level":"info"}`:              "it lacks",
		`{"v":2,"time":7}`:              "version 2",
		strings.Repeat("x", maxLine+1):  "line 1 is longer",
	} {
		_, err := Read(strings.NewReader(text))
		require.ErrorContains(t, err, want)
	}
}
