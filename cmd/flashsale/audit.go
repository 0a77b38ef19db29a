package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"flashsale/internal/client"
	checks "flashsale/projections/audit"
)

type auditCommand struct {
	Sale saleID `placeholder:"ID" help:"The sale to check. Without it, all of them."`
	remoteFlags
	jsonFlag
}

func (c *auditCommand) Run(ctx context.Context) error {
	node := c.client()
	sales := []string{string(c.Sale)}
	var invented []client.Audit
	if c.Sale == "" {
		var err error
		if sales, invented, err = listSales(ctx, node); err != nil {
			return err
		}
	}
	audits, unchecked := auditEach(ctx, node, sales)
	audits = append(audits, invented...)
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

// listSales takes the sales from the log, since the stock view is one of the things under audit.
// A sale that only the view has comes as a failed audit.
func listSales(ctx context.Context, node *client.Client) (sales []string, invented []client.Audit, err error) {
	shown, err := persist(ctx, node.AllSales) // First, or a new sale could be in the view alone.
	if err != nil {
		return nil, nil, err
	}
	logged := map[string]bool{}
	_, err = readFeed(ctx, node, client.EventQuery{}, true, func(line []byte) error {
		const creation = "SaleCreated"
		if !bytes.Contains(line, []byte(creation)) {
			return nil
		}
		var event struct {
			Type   string `json:"type"`
			SaleID string `json:"sale_id"`
		}
		err := json.Unmarshal(line, &event)
		if err == nil && event.Type == creation {
			sales, logged[event.SaleID] = append(sales, event.SaleID), true
		}
		return err
	})
	if err != nil {
		return nil, nil, fmt.Errorf("list the log's sales: %w", err)
	}
	for _, sale := range shown {
		if !logged[sale.ID] {
			invented = append(invented, client.Audit{SaleID: sale.ID, Findings: []client.Finding{
				{Check: checks.CheckStockMemory, Subject: "stock of " + sale.ID, Detail: "the log has no such sale"},
			}})
		}
	}
	return sales, invented, nil
}

// auditEach stops at the first sale that cannot be checked, and still returns the audits before it.
func auditEach(ctx context.Context, node *client.Client, sales []string) ([]client.Audit, error) {
	progress := newBar(int64(len(sales)) + 1)
	defer progress.erase()
	audits := []client.Audit{}
	for i, sale := range sales {
		progress.set(int64(i), "Auditing "+sale)
		audit, err := node.Audit(ctx, sale)
		if err == nil && !audit.OK && len(audit.Findings) == 0 {
			err = errors.New("the answer is neither a pass nor a finding")
		}
		if err != nil {
			return audits, fmt.Errorf("audit %s: %w", sale, err)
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
	if audit.Uncompared > 0 {
		p.row("", say("A view is behind, and was not compared with the last %s.", counted(audit.Uncompared, "event")))
	}
	for _, finding := range audit.Findings {
		p.row("", say("%s: %s: %s", finding.Check, finding.Subject, finding.Detail))
	}
}
