package main

import (
	"context"

	"flashsale/gateway/client"
)

type recoverCommand struct {
	remoteFlags
	jsonFlag
	Done bool `env:"-" help:"End the recovery, for every node: selling goes on, and unpaid holds expire."`
}

func (c *recoverCommand) Run(ctx context.Context) error {
	node := c.client()
	call := node.LogFormat
	if c.Done {
		call = node.EndRecovery
	}
	log, err := persist(ctx, call)
	if err != nil {
		return err
	}
	return printResult(c.jsonFlag, log, func(p *page, log client.LogFormat) {
		switch {
		case log.Recovering:
			p.row("The log is a backup, and is being recovered: nothing is sold and no hold expires until these steps are done.")
		case c.Done:
			p.row("The recovery has ended, and the log sells.")
		default:
			p.row("The log is not being recovered.")
		}
		for i, step := range log.RecoverySteps {
			p.row(say("%d. %s", i+1, step))
		}
	})
}
