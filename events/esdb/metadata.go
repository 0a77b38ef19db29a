package esdb

import (
	"bytes"
	"context"
	"encoding/json"
	"strconv"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"
)

// setMetadata changes one setting of a stream, and keeps the others, such as its access control list.
func (s *Store) setMetadata(ctx context.Context, name, setting string, value int64) error {
	changed, err := s.metadataWith(ctx, name, setting, value)
	if changed != nil {
		_, err = s.appendOwn(ctx, metadataPrefix+name, client.Any{}, client.EventData{EventType: "$metadata", ContentType: client.ContentTypeJson, Data: changed})
	}
	return err
}

// metadataWith is a stream's metadata with one setting changed, or nil if the setting has that value already.
func (s *Store) metadataWith(ctx context.Context, name, setting string, value int64) ([]byte, error) {
	stored, err := s.readOwn(ctx, metadataPrefix+name, newest, 1)
	if err != nil {
		return nil, err
	}
	var settings map[string]json.RawMessage
	if len(stored) == 0 || json.Unmarshal(stored[0].Data, &settings) != nil || settings == nil {
		settings = map[string]json.RawMessage{}
	}
	wanted := strconv.AppendInt(nil, value, 10)
	if bytes.Equal(settings[setting], wanted) {
		return nil, nil
	}
	settings[setting] = wanted
	return json.Marshal(settings)
}
