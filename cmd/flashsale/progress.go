package main

import (
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

const progressInterval = 100 * time.Millisecond

// unknownSteps makes a bar a spinner.
const unknownSteps = -1

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd()))
}

// bar shows progress and the time left on stderr, if that is a terminal. It leaves nothing behind.
type bar struct {
	drawn *progressbar.ProgressBar
	shown bool
}

func newBar(steps int64) bar {
	shown := isTerminal(os.Stderr)
	return bar{shown: shown, drawn: progressbar.NewOptions64(steps,
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetVisibility(shown),
		progressbar.OptionSetWidth(20),
		progressbar.OptionThrottle(progressInterval/2),
		progressbar.OptionClearOnFinish(),
		progressbar.OptionSetSpinnerChangeInterval(0),
	)}
}

// set ignores errors, as erase does: a bar that cannot be drawn is no reason to stop the work.
func (b bar) set(step int64, caption string) {
	b.drawn.Describe(plain(caption))
	_ = b.drawn.Set64(step)
}

func (b bar) erase() {
	if b.shown {
		_ = b.drawn.Clear()
	}
}

// note tells the person what is going on, apart from the results.
func note(format string, args ...any) {
	fmt.Fprintln(os.Stderr, plain(say(format, args...)))
}
