package follow

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"flashsale/events"
)

const (
	// A head begins with a checksum of all that follows it, in the parts too. Then come the set, and the number of parts.
	setOffset, countOffset, headerBytes = 4, 5, 9
	partBytes                           = events.MaxCheckpointBytes
)

var errUnsound = errors.New("it is damaged, or an earlier release wrote it")

// snapshots keeps a snapshot of any size beside the log. Its beginning is in one checkpoint, the head, and whatever that
// has no room for is in parts, which are the checkpoints NAME-SET-0 and on. There are two sets of parts. A write fills the
// set that is not in use and then replaces the head, so one that breaks off leaves the former snapshot whole.
type snapshots struct {
	store events.Store
	name  string
	// version is the head's when this node last read or wrote it.
	version int64
	// size is about that of the latest snapshot, whichever node made it.
	size int
}

// partsOf finds none in a head that is too short to say.
func partsOf(head []byte) (set byte, count int) {
	if len(head) < headerBytes {
		return 0, 0
	}
	return head[setOffset] & 1, int(binary.BigEndian.Uint32(head[countOffset:]))
}

// read returns nil if none has been written.
func (s *snapshots) read(ctx context.Context) ([]byte, error) {
	for tried := int64(0); ; tried = s.version {
		head, err := s.readOne(ctx, callTimeout, s.name)
		switch s.version = head.Version; {
		case err != nil || head.Version == 0:
			return nil, err
		case head.Version == tried:
			return nil, errUnsound // Had another node replaced the parts meanwhile, it would have replaced the head.
		}
		set, count := partsOf(head.Value)
		parts, err := s.readParts(ctx, callTimeout, set, count)
		if err != nil {
			return nil, err
		}
		whole := slices.Clip(head.Value)
		for _, part := range parts {
			whole = append(whole, part.Value...)
		}
		if len(whole) >= headerBytes && binary.BigEndian.Uint32(whole) == crc32.ChecksumIEEE(whole[setOffset:]) {
			s.size = len(whole)
			return whole[headerBytes:], nil
		}
	}
}

// write does nothing if another node has written since this one last looked. All nodes have the same fold, so the
// head's version is all the election that they need.
func (s *snapshots) write(ctx context.Context, timeout time.Duration, snapshot func() ([]byte, error)) error {
	head, err := s.readOne(ctx, timeout, s.name)
	if err != nil {
		return err
	}
	if _, count := partsOf(head.Value); head.Version != s.version {
		s.version, s.size = head.Version, len(head.Value)+count*partBytes
		return nil
	}
	value, err := snapshot()
	if err != nil {
		return err
	}
	s.size = len(value)
	if err := s.replace(ctx, timeout, head, value); !errors.Is(err, events.ErrConflict) {
		return err
	}
	return nil
}

// replace reads every version that it will need before its first write. If another node overtakes it, its remaining
// writes then either conflict or make that node's conflict, and none changes a part of a finished snapshot.
func (s *snapshots) replace(ctx context.Context, timeout time.Duration, head events.Checkpoint, snapshot []byte) error {
	formerSet, formerCount := partsOf(head.Value)
	values := split(snapshot, 1-formerSet)
	former, err := s.readParts(ctx, timeout, formerSet, formerCount)
	if err != nil {
		return err
	}
	parts, err := s.readParts(ctx, timeout, 1-formerSet, len(values)-1)
	if err != nil {
		return err
	}
	if len(values) > 1 {
		// A new version of the same head keeps a node that began earlier from finishing with these parts.
		if err := s.writeHead(ctx, timeout, head.Value); err != nil {
			return err
		}
	}
	for i, value := range values[1:] {
		part := events.Checkpoint{Name: s.partName(1-formerSet, i), Value: value}
		if i < len(parts) {
			part.Version = parts[i].Version
		}
		if _, err := s.writeOne(ctx, timeout, part); err != nil {
			return err
		}
	}
	err = s.writeHead(ctx, timeout, values[0])
	for i := 0; i < len(former) && err == nil; i++ {
		former[i].Value = nil
		_, err = s.writeOne(ctx, timeout, former[i])
	}
	return err
}

// split returns the values of the head and of the parts.
func split(snapshot []byte, set byte) [][]byte {
	whole := append(make([]byte, headerBytes, headerBytes+len(snapshot)), snapshot...)
	values := slices.Collect(slices.Chunk(whole, partBytes))
	whole[setOffset] = set
	binary.BigEndian.PutUint32(whole[countOffset:], uint32(len(values)-1))
	binary.BigEndian.PutUint32(whole, crc32.ChecksumIEEE(whole[setOffset:]))
	return values
}

func (s *snapshots) partName(set byte, index int) string {
	return fmt.Sprintf("%s-%d-%d", s.name, set, index)
}

// readParts stops before the first that has never been written.
func (s *snapshots) readParts(ctx context.Context, timeout time.Duration, set byte, count int) (parts []events.Checkpoint, err error) {
	for index := range count {
		part, err := s.readOne(ctx, timeout, s.partName(set, index))
		if err != nil || part.Version == 0 {
			return parts, err
		}
		parts = append(parts, part)
	}
	return parts, nil
}

func (s *snapshots) writeHead(ctx context.Context, timeout time.Duration, value []byte) error {
	version, err := s.writeOne(ctx, timeout, events.Checkpoint{Name: s.name, Version: s.version, Value: value})
	if err == nil {
		s.version = version
	}
	return err
}

func (s *snapshots) readOne(ctx context.Context, timeout time.Duration, name string) (events.Checkpoint, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return s.store.ReadCheckpoint(ctx, name)
}

func (s *snapshots) writeOne(ctx context.Context, timeout time.Duration, c events.Checkpoint) (version int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return s.store.WriteCheckpoint(ctx, c)
}
