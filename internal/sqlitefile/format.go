package sqlitefile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
)

// These sizes, and the offsets below, are those of https://www.sqlite.org/fileformat2.html.
const (
	headerBytes      = 100
	walHeaderBytes   = 32
	frameHeaderBytes = 24
	largestPage      = 64 << 10
)

// stamp is a random number that names one commit. It is 0 in a file that has never been stamped.
type stamp int32

// header is part of a database's first page. A commit keeps its stamp in user_version, and that of the commit before
// it in application_id. Neither is part of the schema, and a writer that knows nothing of stamps leaves both alone.
type header struct {
	stamp, previous stamp
	schemaCookie    uint32
}

func parseHeader(page []byte) header {
	number := binary.BigEndian.Uint32
	return header{stamp: stamp(number(page[60:])), previous: stamp(number(page[68:])), schemaCookie: number(page[40:])}
}

// readHeader reads the file itself, without its WAL. It fails with io.EOF if that is too short.
func readHeader(file *os.File) (header, error) {
	var page [headerBytes]byte
	_, err := file.ReadAt(page[:], 0)
	return parseHeader(page[:]), err
}

// walContent is what SQLite would recover from a WAL.
type walContent struct {
	commits int
	// headers are those of the commits that changed the first page, in order.
	headers []header
}

func readWAL(path string) (content walContent, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return content, nil
	}
	if err != nil {
		return content, err
	}
	defer file.Close()
	err = content.read(bufio.NewReaderSize(file, largestPage))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return content, err
}

// read stops at the first frame that is torn, or left over from before the WAL started over.
func (c *walContent) read(wal io.Reader) error {
	number := binary.BigEndian.Uint32
	start := make([]byte, walHeaderBytes)
	if _, err := io.ReadFull(wal, start); err != nil {
		return err
	}
	sum := checksum{bigEndian: start[3]&1 == 1}
	sum.add(start[:24])
	pageBytes, salt := number(start[8:]), start[16:24]
	if !sum.equals(start[24:]) || pageBytes < headerBytes || pageBytes > largestPage {
		return nil
	}
	frame := make([]byte, frameHeaderBytes+pageBytes)
	for changed := []header(nil); ; {
		if _, err := io.ReadFull(wal, frame); err != nil {
			return err
		}
		sum.add(frame[:8])
		sum.add(frame[frameHeaderBytes:])
		if !bytes.Equal(frame[8:16], salt) || !sum.equals(frame[16:]) {
			return nil
		}
		if page := number(frame); page == 1 {
			changed = []header{parseHeader(frame[frameHeaderBytes:])}
		}
		if endsCommit := number(frame[4:]) != 0; endsCommit {
			c.commits, c.headers, changed = c.commits+1, append(c.headers, changed...), nil
		}
	}
}

// endsAsIndexed reports whether a WAL's header and last frame have the salt and the running checksum that its index
// expects. The caller holds the write lock. The offsets are those of https://www.sqlite.org/walformat.html.
func endsAsIndexed(wal, index *os.File) bool {
	var expected [40]byte
	if _, err := index.ReadAt(expected[:], 0); err != nil {
		return false
	}
	number := binary.NativeEndian.Uint32
	frames, pageBytes := int64(number(expected[16:])), int64(binary.NativeEndian.Uint16(expected[14:]))
	if frames == 0 {
		return true
	}
	if pageBytes == 1 { // The largest size does not fit into two bytes.
		pageBytes = largestPage
	}
	var start [walHeaderBytes]byte
	var frame [frameHeaderBytes]byte
	_, startErr := wal.ReadAt(start[:], 0)
	_, frameErr := wal.ReadAt(frame[:], walHeaderBytes+(frames-1)*(frameHeaderBytes+pageBytes))
	sum, salt := checksum{first: number(expected[24:]), second: number(expected[28:])}, expected[32:]
	return startErr == nil && frameErr == nil && bytes.Equal(start[16:24], salt) && bytes.Equal(frame[8:16], salt) && sum.equals(frame[16:])
}

// checksum runs through a whole WAL.
type checksum struct {
	bigEndian     bool
	first, second uint32
}

func (c *checksum) add(data []byte) {
	word := binary.LittleEndian.Uint32
	if c.bigEndian {
		word = binary.BigEndian.Uint32
	}
	for ; len(data) >= 8; data = data[8:] {
		c.first += word(data) + c.second
		c.second += word(data[4:]) + c.first
	}
}

func (c *checksum) equals(stored []byte) bool {
	return c.first == binary.BigEndian.Uint32(stored) && c.second == binary.BigEndian.Uint32(stored[4:])
}
