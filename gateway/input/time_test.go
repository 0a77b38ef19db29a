package input_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"flashsale/gateway/input"
)

func TestTimesAsDateLibrariesWriteThem(t *testing.T) {
	for writer, text := range map[string]string{
		"JavaScript toJSON":      "2031-03-01T09:00:00.000Z",
		"JavaScript toString":    "Sat Mar 01 2031 10:00:00 GMT+0100 (Central European Standard Time)",
		"JavaScript Temporal":    "2031-03-01T10:00:00+01:00[Europe/Berlin][u-ca=gregory]",
		"Python str":             "2031-03-01 10:00:00+01:00",
		"Python Flask":           "Sat, 01 Mar 2031 09:00:00 GMT",
		"PHP DATE_ISO8601":       "2031-03-01T10:00:00+0100",
		"PHP DATE_RFC2822":       "Sat, 01 Mar 2031 03:30:00 -0530",
		"Java OffsetDateTime":    "2031-03-01T10:00+01:00",
		"Java ZonedDateTime":     "2031-03-01T06:00-03:00[America/Argentina/ComodRivadavia]",
		"Java ZonedDateTime UTC": "2031-03-01T09:00Z[UTC]",
		".NET round trip":        "2031-03-01T10:00:00.0000000+01:00",
		".NET universal":         "2031-03-01 09:00:00Z",
		"Ruby to_json":           "2031-03-01 10:00:00 +0100",
		"Ruby to_json UTC":       "2031-03-01 09:00:00 UTC",
		"Postgres":               "2031-03-01 10:00:00+01",
		"date -Ins":              "2031-03-01T10:00:00,000000000+01:00\n",
	} {
		at, ok := input.ParseTime(text)
		assert.True(t, ok, writer)
		assert.Equal(t, time.Date(2031, 3, 1, 9, 0, 0, 0, time.UTC), at.UTC(), writer)
	}
}

func TestATimeThatCouldBeSeveralInstantsIsRefused(t *testing.T) {
	for _, text := range []string{
		"", "2031-03-01", "2031-03-01 UTC", "2031-03-01T10:00", "2031-03-01 10:00:00.000", "2031-03-01T10:00[Europe/Berlin]", "1930122000",
		"2031-03-01 10:00:00 CST", "Sat Mar 01 10:00:00 IST 2031", "Sat, 01 Mar 2031 10:00:00", "03/01/2031 10:00:00 +01:00",
		"2031-03-01T10:00:00 01:00", "2031-03-01T10:00:00+01:00 UTC", "2031-03-01T10:00:00Z +01:00", "2031-02-30T10:00Z",
	} {
		_, ok := input.ParseTime(text)
		assert.False(t, ok, text)
	}
}
