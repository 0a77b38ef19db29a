package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"flashsale/events/codec"
	"flashsale/gateway/client"
	checks "flashsale/projections/audit"
	"flashsale/projections/proof"
)

type proofCommand struct {
	ID     saleID `arg:"" name:"id" help:"The sale's id."`
	Output string `short:"o" env:"-" placeholder:"FILE" help:"Write to a file, which appears only once it is complete. Without it, to stdout."`
	remoteFlags
}

func (c *proofCommand) Run(ctx context.Context) error {
	node, sale := c.client(), string(c.ID)
	// This names a mistyped or purged sale before anything is written.
	if _, err := readStock(ctx, node, sale); err != nil {
		return err
	}
	out, err := openOutput(c.Output, false)
	if err != nil {
		return err
	}
	defer out.discard()
	var sink io.Writer = out.file
	if isTerminal(out.file) {
		sink = &plainLines{out: sink}
	}
	report, err := writeProof(ctx, node, sale, sink)
	if err != nil {
		return err
	}
	if err := out.keep(); err != nil {
		return err
	}
	// A proof that shows a fault is still the truth about the sale, so it is kept.
	if err := report.err(); err != nil {
		return fmt.Errorf("the proof has been written, but %w; flashsale draw verify %s lists them", err, sale)
	}
	if report.HasDraw && report.Seed == nil {
		note("The sale has not been drawn, so this proof shows only who has entered.")
	}
	if out.file != os.Stdout {
		note("Wrote the proof to %s. Without its last line, its SHA-256 is %s.", c.Output, report.ProofSHA256)
	}
	return nil
}

// writeProof also verifies the events, so that nobody publishes a failing proof unawares.
func writeProof(ctx context.Context, node *client.Client, sale string, out io.Writer) (report drawReport, err error) {
	writer, err := proof.NewWriter(out, sale)
	if err != nil {
		return report, err
	}
	verifier := checks.NewVerifier(sale)
	_, err = readFeed(ctx, node, client.EventQuery{SaleID: sale}, true, func(line []byte) error {
		e, err := codec.ParseLine(line)
		if err != nil {
			return err
		}
		verifier.Apply(e)
		return writer.Write(e)
	})
	if err != nil {
		return report, err
	}
	if report.Verdict, err = verifier.Verdict(); err != nil {
		return report, err
	}
	report.ProofSHA256, err = writer.Finish()
	return report, err
}
