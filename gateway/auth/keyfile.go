package auth

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"flashsale/internal/domain"
	"flashsale/internal/wait"
)

const (
	maxKeyFileBytes = 1 << 20
	maxNameBytes    = 64
	// keyFilePoll is how often the key file is read. Reading it follows renames and Kubernetes' swapped links alike.
	keyFilePoll = 250 * time.Millisecond
)

// keyFile is the file of --keys. Its path is empty if there is none.
type keyFile struct {
	path string
	// loaded is the last version that was accepted or refused, and seen the last that was read.
	loaded, seen fileVersion
}

// fileVersion is what one read of the key file brought: its text, or why there is none.
type fileVersion struct{ text, failure string }

// Watch reads the key file again whenever it changes, until ctx ends.
func (k *Keyring) Watch(ctx context.Context) {
	for k.file.path != "" && wait.For(ctx, keyFilePoll) {
		k.poll()
	}
}

// poll loads a new version once two reads in a row agree, since a program may be halfway through saving the file.
func (k *Keyring) poll() {
	f := &k.file
	version, before := f.read(), f.seen
	f.seen = version
	if version != before || version == f.loaded {
		return
	}
	f.loaded = version
	if err := k.load(version); err != nil {
		k.logger.Error("cannot use the changed key file, so the earlier keys stay valid", "error", err)
		return
	}
	k.logger.Info("read the changed key file", "file", f.path, "keys", len(*k.keys.Load()))
}

func (f *keyFile) read() fileVersion {
	text, err := readText(f.path)
	if err == nil {
		return fileVersion{text: text}
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	// --keys is easily taken for --admin-keys, and given a key.
	if errors.Is(err, fs.ErrNotExist) && len(f.path) >= domain.MinSecretBytes && !filepath.IsAbs(f.path) && !strings.Contains(f.path, ".") {
		return fileVersion{failure: "--keys takes the path of a file, and there is no such file"}
	}
	return fileVersion{failure: fmt.Sprintf("cannot read the key file %s: %v", f.path, err)}
}

// readText also takes the UTF-16 that PowerShell writes, and drops a byte-order mark.
func readText(path string) (string, error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", errors.New("it must be a regular file, so that it can be read again")
	case info.Size() > maxKeyFileBytes:
		return "", errors.New("it is over 1 MiB")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(data), err
}

var lineEnd = regexp.MustCompile(`\r\n?|\n`)

// parse quotes nothing of a bad line, since any word of it may be the key.
func (f *keyFile) parse(version fileVersion) (keys []givenKey, err error) {
	if version.failure != "" {
		return nil, errors.New(version.failure)
	}
	for i, line := range lineEnd.Split(version.text, -1) {
		words := wordsOf(line)
		if len(words) == 0 {
			continue
		}
		place := fmt.Sprintf("line %d of %s", i+1, f.path)
		key, err := parseKey(words)
		if err != nil {
			return nil, fmt.Errorf("%s %w", place, err)
		}
		key.place = "the key on " + place
		keys = append(keys, key)
	}
	return keys, nil
}

// wordsOf leaves out a comment, and the quotes around a word. A key that is commented out revokes its whole line.
func wordsOf(line string) (words []string) {
	const keyIndex = 2
	// Files that were joined have a byte-order mark where each began.
	for i, word := range strings.Fields(strings.TrimPrefix(line, "\uFEFF")) {
		if word[0] == '#' && i == keyIndex {
			return nil
		} else if word[0] == '#' {
			break
		}
		if last := len(word) - 1; last > 0 && word[0] == word[last] && (word[0] == '"' || word[0] == '\'') {
			word = word[1:last]
		}
		words = append(words, word)
	}
	return words
}

var (
	// validName admits a mail address. A name cannot begin as a spreadsheet's formula does.
	validName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN._@+:/'-]*$`)
	hexKey    = regexp.MustCompile(`^[[:xdigit:]]{32,}$`)
)

func parseKey(words []string) (givenKey, error) {
	if len(words) != 3 {
		return givenKey{}, fmt.Errorf("must have three words, ROLE NAME KEY, with spaces between them, and has %d", len(words))
	}
	role := slices.IndexFunc(keyRoles, func(r Roles) bool { return strings.EqualFold(r.String(), words[0]) })
	switch name := words[1]; {
	case !utf8.ValidString(name + words[2]):
		return givenKey{}, errors.New("is not UTF-8; save the file in that encoding")
	case role < 0:
		return givenKey{}, errors.New("must begin with the role admin, shop or analyst")
	case hexKey.MatchString(name):
		return givenKey{}, errors.New("seems to have its key before its name; the order is ROLE NAME KEY")
	case len(name) > maxNameBytes || !validName.MatchString(name):
		return givenKey{}, fmt.Errorf("must have a name of up to %d bytes: a letter or digit, and then those or . _ @ + : / ' -", maxNameBytes)
	case strings.EqualFold(name, domain.ByBuyer) || strings.EqualFold(name, domain.ByKafka):
		return givenKey{}, fmt.Errorf("must have another name: in events, %s and %s stand for callers without a key", domain.ByBuyer, domain.ByKafka)
	default:
		return givenKey{role: keyRoles[role], name: name, text: words[2]}, nil
	}
}
