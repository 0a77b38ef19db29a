package main

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// quotations are the errors in which kong repeats text that it could not read, and what we say in their place.
var quotations = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`\(from envar (\w+)=".*"\)`), "(from $1)"},
	{regexp.MustCompile(`^(--[\w-]+): .*; perhaps try .*`), "$1 needs a value; write one that begins with a dash as $1=VALUE"},
	{regexp.MustCompile(`(?s)^unknown flag (--[A-Za-z_-]*)[^A-Za-z_,-].*`), "unknown flag $1...; give a flag and its value as two arguments, or join them with ="},
}

// withoutSecrets words an error in the command line. It repeats no stray text, since that may be a key or a secret.
func withoutSecrets(err error) string {
	message := err.Error()
	if failure, ok := errors.AsType[*kong.ParseError](err); ok && failure.Context != nil && strings.HasPrefix(message, "unexpected argument ") {
		return explainStrayArgument(failure.Context, message)
	}
	for _, q := range quotations {
		message = q.pattern.ReplaceAllString(message, q.replacement)
	}
	return message
}

func explainStrayArgument(read *kong.Context, message string) string {
	for _, part := range slices.Backward(read.Path) {
		if part.Flag != nil {
			return "unexpected argument after --" + part.Flag.Name + "; separate several values with commas, and put quotes around one that has spaces"
		}
	}
	if command := read.Selected(); command != nil && command.Leaf() {
		return "too many arguments for " + command.Path()
	}
	return message // It stands where the name of a command belongs.
}
