// Package certs keeps a certificate, its key and its authorities in step with their files.
package certs

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// lookInterval keeps a rush of handshakes from becoming a rush of reads.
const lookInterval = time.Second

// Files are PEM files that belong together, and are taken up together or not at all.
type Files struct {
	// Use names them in the log and in the metric.
	Use       string
	Cert, Key string
	// CA and Check are optional.
	CA    string
	Check func(*Bundle) error
}

// Bundle is what the files held at one time.
type Bundle struct {
	Certificate tls.Certificate
	Authorities *x509.CertPool
}

// contents are compared in place of times or inodes, which makes every way of replacing a file alike.
type contents struct{ cert, key, ca string }

// Source has the latest sound Bundle. It looks at the files when it is asked, and so has nothing to close.
type Source struct {
	files   Files
	logger  *slog.Logger
	current atomic.Pointer[Bundle]

	looking  sync.Mutex
	lookedAt time.Time
	inUse    contents
	// refused is what the last complaint was about.
	refused *contents
}

// Open reads the files for the first time. The logger may be nil.
func Open(files Files, logger *slog.Logger) (*Source, error) {
	s := &Source{files: files, logger: cmp.Or(logger, slog.New(slog.DiscardHandler)), lookedAt: time.Now()}
	found, err := files.read()
	if err == nil {
		err = s.take(found)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Current is the bundle for a new connection.
func (s *Source) Current() *Bundle {
	if s.looking.TryLock() { // A slow disk holds up one handshake, and not all.
		defer s.looking.Unlock()
		if time.Since(s.lookedAt) >= lookInterval {
			s.look()
			s.lookedAt = time.Now()
		}
	}
	return s.current.Load()
}

// look tries refused files again, since a certificate may only have been early.
func (s *Source) look() {
	found, err := s.files.read()
	if err == nil && found == s.inUse {
		s.refused = nil
		return
	}
	if err = cmp.Or(err, found.complete()); err == nil {
		err = s.take(found)
	}
	switch {
	case err == nil:
		s.refused = nil
		s.logger.Info("read a changed certificate", "use", s.files.Use, "expires", s.current.Load().Certificate.Leaf.NotAfter)
	case s.refused == nil || *s.refused != found:
		s.refused = &found
		s.logger.Warn("the changed certificate files cannot be used, so the former stay in use", "use", s.files.Use, "error", err)
	}
}

func (s *Source) take(found contents) (err error) {
	bundle := new(Bundle)
	if bundle.Certificate, err = tls.X509KeyPair([]byte(found.cert), []byte(found.key)); err != nil {
		return fmt.Errorf("%s with %s: %w", s.files.Cert, s.files.Key, err)
	}
	if s.files.CA != "" {
		if bundle.Authorities, err = parseAuthorities(s.files.CA, []byte(found.ca)); err != nil {
			return err
		}
	}
	if s.files.Check != nil {
		if err := s.files.Check(bundle); err != nil {
			return err
		}
	}
	s.inUse = found
	s.current.Store(bundle)
	return nil
}

func (f Files) read() (contents, error) {
	cert, certErr := os.ReadFile(f.Cert)
	key, keyErr := os.ReadFile(f.Key)
	var ca []byte
	var caErr error
	if f.CA != "" {
		ca, caErr = os.ReadFile(f.CA)
	}
	return contents{string(cert), string(key), string(ca)}, cmp.Or(certErr, keyErr, caErr)
}

// complete catches a chain or a list of authorities that is cut off after its first certificate, which would parse.
func (c contents) complete() error {
	for _, text := range []string{c.cert, c.ca} {
		block, rest := pem.Decode([]byte(text))
		for block != nil {
			block, rest = pem.Decode(rest)
		}
		if bytes.Contains(rest, []byte("-----")) {
			return errors.New("a file ends in the middle of a certificate")
		}
	}
	return nil
}

// ForServer is a tls.Config's GetCertificate.
func (s *Source) ForServer(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return &s.Current().Certificate, nil
}

// ForClient is a tls.Config's GetClientCertificate. Like a fixed certificate, it is shown only to a server that can take it.
func (s *Source) ForClient(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
	if certificate := &s.Current().Certificate; request.SupportsCertificate(certificate) == nil {
		return certificate, nil
	}
	return new(tls.Certificate), nil
}

// Register adds the certificate's end to the metrics. A nil Source or Registerer adds nothing.
func (s *Source) Register(metrics prometheus.Registerer) error {
	if s == nil || metrics == nil {
		return nil
	}
	return metrics.Register(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "flashsale_certificate_expiry_timestamp_seconds", Help: "When the certificate that new connections get expires.",
		ConstLabels: prometheus.Labels{"use": s.files.Use},
	}, func() float64 { return float64(s.Current().Certificate.Leaf.NotAfter.Unix()) }))
}

// ReadAuthorities reads a file of authorities once.
func ReadAuthorities(file string) (*x509.CertPool, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return parseAuthorities(file, text)
}

func parseAuthorities(file string, text []byte) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return pool, nil
}
