package spill

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"os"
)

// file has a slot for each page. It is made when the first is written.
type file struct {
	handle *os.File
	sealer cipher.AEAD
	// named is set where an open file cannot be removed.
	named bool
	slot  []byte
}

func (f *file) create() error {
	key := make([]byte, 16)
	_, _ = rand.Read(key) // It never fails.
	block, err := aes.NewCipher(key)
	if err != nil {
		return err
	}
	if f.sealer, err = cipher.NewGCMWithRandomNonce(block); err != nil {
		return err
	}
	if f.handle, err = os.CreateTemp("", "flashsale-"); err != nil {
		return err
	}
	f.named, f.slot = os.Remove(f.handle.Name()) != nil, make([]byte, slotBytes)
	return nil
}

func (f *file) write(id pageID, p *page) error {
	if f.handle == nil {
		if err := f.create(); err != nil {
			return err
		}
	}
	f.sealer.Seal(f.slot[:0], nil, p.bytes(), nil)
	_, err := f.handle.WriteAt(f.slot, int64(id)*slotBytes)
	return err
}

func (f *file) read(id pageID, p *page) error {
	if _, err := f.handle.ReadAt(f.slot, int64(id)*slotBytes); err != nil {
		return err
	}
	_, err := f.sealer.Open(p.bytes()[:0], nil, f.slot[:pageBytes+f.sealer.Overhead()], nil)
	return err
}

func (f *file) close() error {
	if f.handle == nil {
		return nil
	}
	err := f.handle.Close()
	if f.named {
		err = errors.Join(err, os.Remove(f.handle.Name()))
	}
	return err
}
