package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"flashsale/internal/fileperm"
)

// output is where an export goes. A file is written under another name and renamed when it is complete,
// so a failure leaves neither half a file nor a gap where the last export was.
type output struct {
	file *os.File
	// final is the name to give the file, or empty if it is written in place.
	final string
}

// openOutput opens stdout for an empty path or "-". A growing file is written in place, so that it can be read meanwhile.
func openOutput(path string, growing bool) (*output, error) {
	if path == "" || path == "-" {
		return &output{file: os.Stdout}, nil
	}
	mode := fileperm.File
	existing, err := os.Stat(path)
	if err == nil {
		if stdout, err := os.Stdout.Stat(); err == nil && os.SameFile(existing, stdout) {
			return &output{file: os.Stdout}, nil
		}
		if growing && existing.Mode().IsRegular() && existing.Size() > 0 {
			return nil, fmt.Errorf("--follow would overwrite %s; name a new file, or append stdout to it", path)
		}
		mode = existing.Mode()
	}
	// Renaming onto a device or a pipe would replace it.
	if !mode.IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		return &output{file: file}, err
	}
	if growing {
		if restricted := fileperm.Restricted(mode); restricted != mode.Perm() {
			if err := os.Chmod(path, restricted); err != nil {
				warn("cannot keep other users from reading the export: %v", err)
			}
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, fileperm.File)
		return &output{file: file}, err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".flashsale-"+rand.Text()+".partial"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileperm.Restricted(mode))
	if err != nil {
		return nil, fmt.Errorf("write %s: %w", path, errors.Unwrap(err))
	}
	return &output{file: file, final: path}, nil
}

// keep declares the output complete.
func (o *output) keep() error {
	if o.final == "" {
		return nil
	}
	if err := errors.Join(o.file.Sync(), o.file.Close()); err != nil {
		return err
	}
	return os.Rename(o.file.Name(), o.final)
}

// discard closes the output, and removes it unless it was kept or written in place.
func (o *output) discard() {
	if o.file != os.Stdout {
		_ = o.file.Close()
	}
	if o.final != "" {
		_ = os.Remove(o.file.Name())
	}
}
