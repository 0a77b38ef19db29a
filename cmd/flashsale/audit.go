package main

import (
	"context"
	"errors"
	"fmt"

	"flashsale/internal/client"
)

type auditCommand struct {
	Sale saleID `placeholder:"ID" help:"The sale to check. Without it, all of them."`
	remoteFlags
	jsonFlag
}

func (c *auditCommand) Run(ctx context.Context) error {
	node := c.client()
	sales := []client.Sale{{ID: string(c.Sale)}}
	if c.Sale == "" {
		var err error
		if sales, err = persist(ctx, node.AllSales); err != nil {
			return err
		}
	}
	audits, unchecked := auditEach(ctx, node, sales)
	if len(audits) == 0 && unchecked != nil {
		return unchecked
	}
	if err := printResult(c.jsonFlag, audits, describeAudits); err != nil {
		return err
	}
	var findings int64
	for _, audit := range audits {
		findings += int64(len(audit.Findings))
	}
	if findings > 0 {
		return errors.Join(fmt.Errorf("the audit has %s", counted(findings, "finding")), unchecked)
	}
	return unchecked
}

// auditEach stops at the first sale that cannot be checked, and still returns the audits before it.
func auditEach(ctx context.Context, node *client.Client, sales []client.Sale) ([]client.Audit, error) {
	progress := newBar(int64(len(sales)) + 1)
	defer progress.erase()
	audits := []client.Audit{}
	for i, sale := range sales {
		progress.set(int64(i), "Auditing "+sale.ID)
		audit, err := node.Audit(ctx, sale.ID)
		if err == nil && !audit.OK && len(audit.Findings) == 0 {
			err = errors.New("the answer is neither a pass nor a finding")
		}
		if err != nil {
			return audits, fmt.Errorf("audit %s: %w", sale.ID, err)
		}
		audits = append(audits, audit)
	}
	return audits, nil
}

func describeAudits(p *page, audits []client.Audit) {
	if len(audits) == 0 {
		p.row("There are no sales to audit.")
	}
	for _, audit := range audits {
		describeAudit(p, audit.SaleID, audit)
	}
}

func describeAudit(p *page, label string, audit client.Audit) {
	verdict := "passed"
	if !audit.OK {
		verdict = "FAILED"
	}
	p.row(label, say("%s: %s, over %s", verdict,
		describeStock(audit.Total, audit.Remaining, audit.Held, audit.Sold), counted(audit.Events, "event")))
	for _, finding := range audit.Findings {
		p.row("", say("%s: %s: %s", finding.Check, finding.Subject, finding.Detail))
	}
}
