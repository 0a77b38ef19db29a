package main

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// hostileText clears a screen, in both spellings, and reverses what follows.
const hostileText = "a\x1b[2J\u009b2J\u202eb\x7f"

func TestPlainTextKeepsEveryScriptAndNoControl(t *testing.T) {
	assert.Equal(t, `a\u001b[2J\u009b2J\u202eb\u007f\u000a\u0009`, plain(hostileText+"\n\t"))
	assert.Equal(t, "李雷 é مریم 👩\u200d💻", plain("李雷 é مریم 👩\u200d💻"))
}

func TestPlainLinesKeepTheMeaningOfJSONHoweverItIsSplit(t *testing.T) {
	line, err := json.Marshal("李" + hostileText)
	require.NoError(t, err)
	var out strings.Builder
	w := plainLines{out: &out}
	for _, b := range append(line, '\n') {
		_, err := w.Write([]byte{b})
		require.NoError(t, err)
	}
	assert.JSONEq(t, string(line), out.String())
	assert.False(t, strings.ContainsFunc(strings.TrimSuffix(out.String(), "\n"), unsafeRune))
}

func TestTimesAreReadAsPeopleWriteThem(t *testing.T) {
	for _, written := range []string{"2030-11-11T02:00:00Z", "2030-11-11t10:00:00+08:00", "2030-11-11 02:00:00+00", "2030-11-11T10:00:00+0800", "2030-11-11 10:00+08:00"} {
		var m moment
		require.NoError(t, m.UnmarshalText([]byte(written)))
		assert.Equal(t, time.Date(2030, 11, 11, 2, 0, 0, 0, time.UTC), m.at.UTC(), written)
	}
	assert.ErrorContains(t, new(moment).UnmarshalText([]byte("2030-11-11T10:00:00")), "offset")
}
