package relay

import (
	"cmp"
	"context"

	"flashsale/events"
)

// identity names a log by the ids of events that its copies, backups and standbys share.
type identity struct {
	// Log is the first event, which a purge may remove.
	Log string `json:"log,omitempty"`
	// Format is the event that raised the log's format. It comes before any purge, and none removes it.
	Format string `json:"format,omitempty"`
}

func (i identity) matches(other identity) bool {
	return i.Log != "" && i.Log == other.Log || i.Format != "" && i.Format == other.Format
}

// updated keeps the first event of old through purges, since a backup from before the upgrade has no other name.
func (i identity) updated(found identity) identity {
	if i.Log != "" && i.Format != "" && i.Format == found.Format {
		return i
	}
	return identity{Log: cmp.Or(found.Log, i.Log), Format: cmp.Or(found.Format, i.Format)}
}

// identify fills in what is missing, as far as the log has it.
func (r *Relay) identify(ctx context.Context, i *identity) error {
	if i.Log == "" {
		first, err := r.eventAfter(ctx, events.Position{})
		if first == nil {
			return err
		}
		i.Log = first.ID.String()
	}
	if i.Format != "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	raised, found, err := events.ReadFirst(ctx, r.store, events.FormatStream())
	if found {
		i.Format = raised.ID.String()
	}
	return err
}
