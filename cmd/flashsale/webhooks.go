package main

import (
	"cmp"
	"context"
	"fmt"

	"flashsale/gateway/client"
)

type webhooksCommand struct {
	List   webhooksListCommand   `cmd:"" default:"withargs" help:"Show how far each webhook is behind, and why."`
	Skip   webhooksSkipCommand   `cmd:"" help:"Pass over the one event that a receiver keeps refusing."`
	Forget webhooksForgetCommand `cmd:"" help:"Drop a URL that is no longer used, so that no purge waits for it."`
}

type webhooksSkipCommand struct {
	remoteFlags
	jsonFlag
	Name  string `arg:"" help:"The webhook's name in the list, or kafka for the relay."`
	Event string `env:"-" placeholder:"ID" help:"Pass over this event and no other."`
}

// Run asks only once, since a repeat could pass over the next event too.
func (c *webhooksSkipCommand) Run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	skipped, err := c.client().SkipWebhookEvent(ctx, c.Name, c.Event)
	if err != nil {
		return err
	}
	return printResult(c.jsonFlag, skipped, func(p *page, skipped client.Skipped) {
		e := skipped.Event
		p.row(fmt.Sprintf("Skipped the event %s (%s, %s bytes). %s will not get it, and it stays in the log.", e.ID, e.Type, count(e.Bytes), skipped.Name))
	})
}

type webhooksForgetCommand struct {
	remoteFlags
	Name string `arg:"" help:"The webhook's name in the list, or kafka for the relay."`
}

func (c *webhooksForgetCommand) Run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := c.client().ForgetWebhook(ctx, c.Name); err != nil {
		return err
	}
	_, err := fmt.Printf("Forgot %s. No purge waits for it.\n", c.Name)
	return err
}

type webhooksListCommand struct {
	remoteFlags
	jsonFlag
}

func (c *webhooksListCommand) Run(ctx context.Context) error {
	webhooks, err := persist(ctx, c.client().Webhooks)
	if err != nil {
		return err
	}
	return printResult(c.jsonFlag, webhooks, func(p *page, webhooks []client.Webhook) {
		if len(webhooks) == 0 {
			p.row("There are no webhooks; serve --webhook URL adds one.")
			return
		}
		p.row("NAME", "URL", "STATE", "LAG", "FAILURES", "ERROR")
		for _, webhook := range webhooks {
			cause := "-"
			if webhook.Error != nil {
				cause = *webhook.Error
			}
			p.row(webhook.Name, cmp.Or(webhook.URL, "-"), webhook.State, span(webhook.LagSeconds), count(webhook.Failures), cause)
		}
		for _, webhook := range webhooks {
			if webhook.Gone {
				p.row(fmt.Sprintf("If %s is gone for good: flashsale webhooks forget %[1]s", webhook.Name))
			} else if e := webhook.RefusedEvent; e != nil {
				p.row(fmt.Sprintf("If %s cannot be made to take that event: flashsale webhooks skip %[1]s --event %s", webhook.Name, e.ID))
			}
		}
	})
}
