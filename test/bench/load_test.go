package bench

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/bench/rival"
	"flashsale/test/rig"
	"flashsale/test/rig/certrig"
)

// load is a row in which this checkout, the release and Redis serve the same crowd.
type load struct {
	name   string
	crowd  crowd
	stores stores
	// want has the ratios to the release that are aimed at.
	want figures
	// justOpened leaves each segment's first purchase to the crowd.
	justOpened bool
	// scarce is the stock of each sale, where it is to run out.
	scarce int64
	// long outlasts the time for which the order table gives way.
	long bool
	// browsers each send a token and an Origin, and are held to a rate.
	browsers bool
	https    bool
	slowDisk bool
}

const (
	usualSeconds = 2
	slowSync     = 2 * time.Millisecond
)

func (l load) compare(b *testing.B) {
	if l.crowd.seconds = lasting(cmp.Or(l.crowd.seconds, usualSeconds)); l.browsers {
		const mostPerSecond = 120_000
		l.crowd.tokens = signTokens(b, int64(l.crowd.seconds)*mostPerSecond)
	}
	unaudited := *audits
	entrants := []entrant{
		{currentName, func(b *testing.B) figures {
			s, f := l.onFlashsale(b, current(b))
			if unaudited {
				s.audit(b)
				unaudited = false
			}
			return f
		}},
		{releaseName, func(b *testing.B) figures {
			_, f := l.onFlashsale(b, release(b))
			return f
		}},
	}
	if l.stores != onDouble { // A double's rate says nothing beside a real server's.
		entrants = append(entrants, entrant{redisName, l.onRedis})
	}
	compare(b, *rounds, l.want, entrants...)
}

func (l load) terms() client.Terms {
	if l.scarce > 0 {
		return client.Terms{Stock: l.scarce}
	}
	if l.crowd.items > 0 {
		return termsWith(l.crowd.items)
	}
	return client.Terms{Stock: plenty}
}

func (l load) onFlashsale(b *testing.B, p rig.Program) (*stack, figures) {
	var flags []string
	if l.browsers {
		flags = append(flags, "--buyer-secret", rig.BuyerSecret)
	}
	if l.https {
		files := trustedCertificate(b)
		flags = append(flags, "--tls-cert", files.Cert, "--tls-key", files.Key)
	}
	if l.slowDisk {
		delaySyncs(b)
	}
	if l.long {
		l.crowd.seconds = *longSeconds
	}
	s := l.stores.serve(b, p, flags...)
	s.open(b, l.crowd, l.terms())
	if !l.justOpened {
		s.warm(b, l.crowd)
	}
	f, t := s.measure(b, l.crowd, l.want[settledRate] > 0 || l.want[cpuPerSale] > 0)
	if l.scarce == 0 {
		require.Zero(b, t.Refused)
	} else {
		s.checkSoldOut(b, l.crowd, t)
	}
	return s, f
}

// onRedis is short even in a long row. Redis puts off no work, so a longer run would only slow it.
func (l load) onRedis(b *testing.B) figures {
	var front rival.Front
	if l.browsers {
		front.BuyerSecret = rig.BuyerSecret
	}
	if l.https {
		front.TLS = trustedCertificate(b)
	}
	if l.slowDisk {
		delaySyncs(b)
	}
	f, t := l.crowd.against(b, front, luaWith(b, l.crowd, l.terms()))
	if l.scarce == 0 {
		require.Zero(b, t.Refused)
	}
	return f
}

// signTokens writes a file of so many buyers' tokens.
func signTokens(b *testing.B, buyers int64) (path string) {
	var lines []byte
	for n := range buyers {
		lines = fmt.Appendln(lines, rig.BuyerToken(b, entrantID(n)))
	}
	path = filepath.Join(b.TempDir(), "tokens")
	require.NoError(b, os.WriteFile(path, lines, 0o600))
	return path
}

// authority signs every certificate, since a process reads its trusted roots only once.
var authority *certrig.Authority

func trustedCertificate(b *testing.B) certrig.Files {
	if authority == nil {
		authority = new(certrig.NewAuthority(b))
	}
	files := authority.Issue(b, time.Hour)
	b.Setenv("SSL_CERT_FILE", files.CA)
	return files
}
