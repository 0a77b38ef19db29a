// Command flashsale runs a flash-sale node, and the tools that work with one.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"reflect"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

type commandLine struct {
	Demo     demoCommand     `cmd:"" help:"Run a whole sale on a temporary node, and check the result."`
	Serve    serveCommand    `cmd:"" help:"Run a node."`
	Load     loadCommand     `cmd:"" help:"Let a crowd at a sale, and measure the answers."`
	Sale     saleCommand     `cmd:"" help:"Create, list, show, change, restock, pause, resume, end and purge sales."`
	Orders   ordersCommand   `cmd:"" help:"Find orders, by sale, buyer, status, id, reference or item."`
	Payment  paymentCommand  `cmd:"" help:"Report that a payment was made, failed or was refunded."`
	Payments paymentsCommand `cmd:"" help:"Find charges, such as those to return, by sale, reservation, reference or status."`
	Events   eventsCommand   `cmd:"" help:"Print or export the event log."`
	Replay   replayCommand   `cmd:"" help:"Report how a sale went, from its events."`
	Audit    auditCommand    `cmd:"" help:"Check the promises against the log. A finding exits 1."`
	Draw     drawCommand     `cmd:"" help:"Verify a draw or a waiting list, from the events alone."`
	Rebuild  rebuildCommand  `cmd:"" help:"Rebuild the views while selling goes on."`
	Copy     copyCommand     `cmd:"" help:"Copy an event log, for a backup or a move."`
	Recover  recoverCommand  `cmd:"" help:"Show the steps that recover a backup, and end the recovery."`
	Webhooks webhooksCommand `cmd:"" help:"Show how far each webhook is behind, skip an event that it refuses, or forget it."`
	Whoami   whoamiCommand   `cmd:"" help:"Show the role and the name that a node gives the key."`
	Version  versionCommand  `cmd:"" help:"Print the version."`

	ShowVersion kong.VersionFlag `name:"version" env:"-" help:"Print the version."`
}

// Exit codes. A finding of the audit is a failure like any other.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

var stopSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

func main() {
	os.Exit(run(os.Args[1:]))
}

func run(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), stopSignals...)
	defer stop()
	// The first signal asks for a clean stop; a second one ends the process.
	context.AfterFunc(ctx, stop)

	dropEmptyVariables()
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := kong.Must(new(commandLine),
		kong.Name("flashsale"),
		kong.Description("Sell limited stock to a crowd, and never oversell."),
		kong.DefaultEnvars("FLASHSALE"),
		kong.Vars{"version": versionLine()},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.TypeMapper(reflect.TypeFor[int](), kong.MapperFunc(decimal)),
		kong.TypeMapper(reflect.TypeFor[int64](), kong.MapperFunc(decimal)),
		kong.BindTo(ctx, (*context.Context)(nil)),
	).Parse(args)
	if err != nil {
		warn("%s (see --help)", withoutSecrets(explainUsage(err)))
		return exitUsage
	}
	switch err := command.Run(); {
	case err == nil:
		return 0
	case ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))):
		warn("interrupted")
		return exitInterrupted
	default:
		warn("%s", strings.ReplaceAll(err.Error(), "\n", "; "))
		return exitFailure
	}
}

// decimal replaces kong's reading of a whole number, which takes 010 for eight.
func decimal(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("whole number")
	if err != nil {
		return err
	}
	number, err := wholeNumber(token.String(), target.Type().Bits())
	if err != nil {
		return fmt.Errorf("expected a whole number but got %q", token.String())
	}
	target.SetInt(number)
	return nil
}

func wholeNumber(text string, bits int) (int64, error) {
	return strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, bits)
}

// dropEmptyVariables makes an empty variable mean the default, as compose files and templates expect.
func dropEmptyVariables() {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); value == "" && strings.HasPrefix(name, "FLASHSALE_") {
			_ = os.Unsetenv(name) // It fails only for a name that could not have been set.
		}
	}
}

// warn prints one line on stderr.
func warn(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "flashsale:", plain(fmt.Sprintf(format, args...)))
}

// version is set by the linker in a release.
var version string

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Println(versionLine())
	return err
}

func versionLine() string {
	name := version
	if info, ok := debug.ReadBuildInfo(); ok && name == "" {
		name = info.Main.Version
	}
	return fmt.Sprintf("flashsale %s (%s, %s/%s)", name, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
