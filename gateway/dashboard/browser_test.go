package dashboard_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/test/rig"
)

var screenshots = flag.String("screenshots", "", "save the states that the tests inspect in this folder")

// chromium is a headless browser that ends with its test.
type chromium struct{ ctx context.Context }

func startBrowser(t *testing.T) chromium {
	t.Helper()
	rig.Slow(t)
	path, err := exec.LookPath("chromium")
	if err != nil {
		rig.Missing(t, "chromium")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.WindowSize(1280, 1000),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("lang", "en-US"), chromedp.Env("LANGUAGE=en_US"),
		chromedp.Flag("allow-pre-commit-input", true)) // Without it, keys and clicks that come before a page's first frame are dropped.
	for _, flag := range []string{"disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	allocator, release := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(release)
	browser, quit := chromedp.NewContext(allocator)
	t.Cleanup(quit)
	require.NoError(t, chromedp.Do(browser))
	return chromium{browser}
}

// tab is an open page. Its test fails on anything in the console that it did not expect, CSP violations included.
type tab struct {
	t   *testing.T
	ctx context.Context

	console  []chromedp.ConsoleMessage
	expected []*regexp.Regexp
}

func openTab(t *testing.T, browser chromium, url string) *tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(browser.ctx, chromedp.WithNewWindow(true))
	p := &tab{t: t, ctx: ctx}
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			// The node ends with the test, a moment before the tab does.
			if message.Source != "network" || t.Context().Err() == nil {
				p.console = append(p.console, message)
			}
		}
	})
	t.Cleanup(func() {
		if t.Failed() {
			p.logText()
		}
		closeTab()
		listening.Wait()
		for _, message := range p.console {
			excused := message.Source == "network" && slices.ContainsFunc(p.expected, func(failure *regexp.Regexp) bool { return failure.MatchString(message.Text) })
			assert.True(t, excused || message.Type == chromedp.ConsoleDebug, "the console says: %s (%s)", message, message.URL)
		}
	})
	// On a loaded machine any request may be told to try again.
	p.expectFailedRequests("status of 503")
	p.do(chromedp.Navigate(url))
	return p
}

func (p *tab) logText() {
	ctx, cancel := context.WithTimeout(p.ctx, 5*time.Second)
	defer cancel()
	if text, err := chromedp.Run(ctx, chromedp.Evaluate[string](`(document.querySelector("dialog[open]") ?? document.body).innerText`)); err == nil {
		p.t.Logf("after its node had stopped, the page said: %.1000q", text)
	}
}

// expectFailedRequests excuses the line that Chromium itself logs for a request that fails in this way.
func (p *tab) expectFailedRequests(pattern string) {
	p.expected = append(p.expected, regexp.MustCompile(pattern))
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, 90*time.Second)
	defer cancel()
	_, err := chromedp.Call(ctx, page.BringToFront, struct{}{})
	require.NoError(p.t, err)
	require.NoError(p.t, chromedp.Do(ctx, steps...))
}

// watchClick sets window.missed unless the next click hits an element or its label. It keeps a miss from pressing another button.
const watchClick = `addEventListener("click", event => {
	const wanted = %s;
	window.missed = ![wanted, ...wanted?.labels ?? []].some(e => e?.contains(event.target));
	if (window.missed) event.preventDefault(), event.stopPropagation();
}, {capture: true, once: true}), window.missed = true`

func (p *tab) click(selector string) {
	p.t.Helper()
	p.await(selector+" to take a click", fmt.Sprintf(`(e => e?.checkVisibility() && !e.disabled && e.ariaDisabled !== "true")(%s)`, find(selector)))
	// The page may move between finding the element's place and clicking there. A click that has left the page hit too.
	rig.Await(p.t, "a click to hit "+selector, func() error {
		evaluate[bool](p, fmt.Sprintf(watchClick, find(selector)))
		p.do(chromedp.Click(chromedp.CSS(selector)))
		if missed, _ := chromedp.Run(p.ctx, chromedp.Evaluate[bool]("window.missed === true")); missed {
			return errors.New("it missed")
		}
		return nil
	})
}

// enter types into a field, in place of what it held.
func (p *tab) enter(selector, text string) {
	p.t.Helper()
	// A field behind a dialog is visible, but takes no focus.
	p.await(selector+" to take the focus", fmt.Sprintf(`(e => e?.checkVisibility() && (e.value = "", e.focus(), document.activeElement === e))(%s)`, find(selector)))
	p.do(chromedp.KeyEvent(text))
}

func find(selector string) string {
	return "document.querySelector(" + strconv.Quote(selector) + ")"
}

func evaluate[T any](p *tab, expression string) T {
	p.t.Helper()
	result, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](expression))
	require.NoError(p.t, err, expression)
	return result
}

// evaluateIfLoaded returns an error while the page loads. Until every style sheet has arrived, a hidden element can count as visible.
func evaluateIfLoaded[T any](p *tab, expression string) (T, error) {
	return chromedp.Run(p.ctx, chromedp.Evaluate[T](`if (document.readyState !== "complete") throw "the page is loading"; `+expression))
}

func (p *tab) await(what, condition string) {
	p.t.Helper()
	rig.Await(p.t, what, func() error {
		met, err := evaluateIfLoaded[bool](p, "Boolean("+condition+")")
		if err == nil && !met {
			return fmt.Errorf("%s is false", condition)
		}
		return err
	})
}

// awaitText waits until an element is visible and its whole text matches a pattern.
func (p *tab) awaitText(selector, pattern string) {
	p.t.Helper()
	wanted := regexp.MustCompile("(?s)^(?:" + pattern + ")$")
	rig.Await(p.t, selector+" to say "+pattern, func() error {
		text, err := evaluateIfLoaded[string](p, `(e => e?.checkVisibility() ? e.innerText : "(not shown)")(`+find(selector)+")")
		if err == nil && !wanted.MatchString(strings.TrimSpace(text)) {
			return fmt.Errorf("it says %q", text)
		}
		return err
	})
}

func (p *tab) requireFitsAPhone() {
	p.t.Helper()
	const width = 360
	p.do(chromedp.EmulateViewport(width, 740, chromedp.EmulateMobile, chromedp.EmulateTouch))
	p.await("the page to fit a phone", fmt.Sprintf("document.documentElement.scrollWidth === %d", width))
}

func (p *tab) screenshot(name string) {
	p.t.Helper()
	if *screenshots == "" {
		return
	}
	image, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
	require.NoError(p.t, err)
	require.NoError(p.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), image, 0o600))
}
