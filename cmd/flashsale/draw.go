package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"flashsale/events/codec"
	"flashsale/gateway/client"
	checks "flashsale/projections/audit"
	"flashsale/projections/proof"
)

type drawCommand struct {
	Proof  proofCommand  `cmd:"" help:"Write a file with which anyone can check a sale's draw. It has no metadata, reference or key."`
	Verify verifyCommand `cmd:"" help:"Recompute a sale's order from its events, and check that everyone was served in turn. If not, it exits 1."`
}

type verifyCommand struct {
	ID         saleID     `arg:"" optional:"" help:"The sale to check. A proof names its own."`
	Sale       saleID     `placeholder:"ID" help:"The same, as replay and audit take it."`
	File       string     `placeholder:"FILE" env:"-" help:"Read a proof or a JSON Lines export, and call no node."`
	Commitment commitment `placeholder:"HEX" env:"-" help:"The commitment that was published before the draw. Any other fails."`
	remoteFlags
	jsonFlag
}

// commitment is a SHA-256 in lower-case hex.
type commitment string

func (c *commitment) UnmarshalText(text []byte) error {
	digest, err := hex.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || len(digest) != sha256.Size {
		return fmt.Errorf("%.80q is not a commitment, which has 64 hexadecimal digits", text)
	}
	*c = commitment(hex.EncodeToString(digest))
	return nil
}

// drawReport is a verdict, and the digest of the proof that it is about.
type drawReport struct {
	checks.Verdict
	ProofSHA256 string `json:"proof_sha256,omitzero"`
}

func (r *drawReport) fail(check, subject, detail string) {
	r.InTurn, r.Findings = false, append(r.Findings, checks.Finding{Check: check, Subject: subject, Detail: detail})
}

func (r *drawReport) err() error {
	if r.InTurn {
		return nil
	}
	return fmt.Errorf("the events do not show that everyone was served in turn: %s", counted(int64(len(r.Findings)), "finding"))
}

func (c *verifyCommand) Validate(parsed *kong.Context) error {
	// FLASHSALE_SALE is only a default, which an argument overrides.
	typed := slices.ContainsFunc(parsed.Path, func(p *kong.Path) bool { return p.Flag != nil && p.Flag.Name == "sale" && !p.Resolved })
	if typed && c.ID != "" && c.ID != c.Sale {
		return fmt.Errorf("the argument and --sale name two sales, %s and %s; give one", c.ID, c.Sale)
	}
	if c.ID == "" && c.Sale == "" && c.File == "" {
		return errors.New("expected a sale id, or --file with a proof")
	}
	return nil
}

func (c *verifyCommand) Run(ctx context.Context) error {
	check := &drawCheck{sale: string(cmp.Or(c.ID, c.Sale))}
	var err error
	if c.File != "" {
		err = readExport(ctx, c.File, check.readLine)
	} else {
		_, err = readFeed(ctx, c.client(), client.EventQuery{SaleID: check.sale}, true, check.readLine)
	}
	if err != nil {
		return cmp.Or(check.wrongFile, err)
	}
	report, err := check.report()
	if err != nil {
		return err
	}
	if c.Commitment != "" && (report.Commitment == nil || *report.Commitment != string(c.Commitment)) {
		report.fail(checks.CheckDraw, "sale "+report.SaleID, "its commitment is not the one that --commitment gives")
	}
	return cmp.Or(printResult(c.jsonFlag, report, describeVerdict), report.err())
}

// drawCheck verifies the lines of a proof, an export or a feed. The first line tells which they are.
type drawCheck struct {
	// sale may be empty for a proof.
	sale     string
	verifier *checks.Verifier
	proof    *proof.Reader
	// wrongFile is about the file as a whole, so it is reported without a line.
	wrongFile error
}

func (c *drawCheck) readLine(line []byte) error {
	if c.proof != nil {
		return c.proof.Read(line, c.verifier.Apply)
	}
	if c.verifier == nil {
		if c.wrongFile = c.begin(line); c.wrongFile != nil || c.proof != nil {
			return c.wrongFile
		}
	}
	e, err := codec.ParseLine(line)
	if err == nil {
		c.verifier.Apply(e)
	}
	return err
}

func (c *drawCheck) begin(firstLine []byte) (err error) {
	switch c.proof, err = proof.NewReader(firstLine); {
	case err != nil:
		return err
	case c.proof == nil && c.sale == "":
		return errors.New("the file is not a proof; for an export of events, name the sale")
	case c.proof == nil:
		c.verifier = checks.NewVerifier(c.sale)
	case c.sale != "" && c.sale != c.proof.SaleID:
		return fmt.Errorf("the file is the proof of sale %s, not of %s", c.proof.SaleID, c.sale)
	default:
		c.verifier = checks.NewProofVerifier(c.proof.SaleID)
	}
	return nil
}

func (c *drawCheck) report() (report drawReport, err error) {
	if c.verifier == nil && c.sale == "" {
		return report, errors.New("the file is empty")
	} else if c.verifier == nil {
		c.verifier = checks.NewVerifier(c.sale)
	}
	if report.Verdict, err = c.verifier.Verdict(); err != nil || c.proof == nil {
		return report, err
	}
	var broken error
	if report.ProofSHA256, broken = c.proof.Finish(); broken != nil {
		report.fail("proof", "the file", broken.Error())
	}
	return report, nil
}

// readExport passes on the lines of a file that are not blank, without the space around them.
func readExport(ctx context.Context, path string, visit func(line []byte) error) error {
	const longestLine = 16 << 20
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, longestLine)
	for number := 1; ctx.Err() == nil && lines.Scan(); number++ {
		if line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF"))); len(line) > 0 {
			if err := visit(line); err != nil {
				return fmt.Errorf("line %d of %s, which must be JSON Lines: %w", number, path, err)
			}
		}
	}
	if err := cmp.Or(ctx.Err(), lines.Err()); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}
