package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/valyala/fasthttp"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"flashsale/events"
	"flashsale/gateway/auth"
	"flashsale/gateway/eventloop"
	"flashsale/internal/cache"
	"flashsale/internal/certs"
	"flashsale/internal/workers"
)

// Server serves the API on one address.
type Server struct {
	engine    Engine
	views     Views
	log       events.Store
	checks    []Check
	logger    *slog.Logger
	limits    limits
	eventLoop bool
	webhooks  Webhooks

	keyring *auth.Keyring
	// These three may be nil.
	limiter     *auth.Limiter
	tls         *tls.Config
	certificate *certs.Source

	routes      []*route
	files       map[string]file
	metrics     *metrics
	largeBodies quota
	batched     quota
	stockPages  *cache.Cache[string, *latestPage]
	activity    *cache.Cache[string, *activity]
	watchers    watchers
	checking    singleflight.Group
	// aside runs the handlers that an event loop must not wait for.
	aside *workers.Pool
	// complaints thins out the log while something fails for every request.
	complaints rate.Sometimes

	draining atomic.Bool
	// serving ends when Shutdown begins, and streams end with it. working ends when Shutdown does.
	serving, working         context.Context
	stopServing, stopWorking context.CancelFunc
	http                     *fasthttp.Server
	listener                 *listener
	served                   chan struct{}
	feeding                  sync.WaitGroup
}

// New makes a Server that does not listen yet.
func New(config Config) (*Server, error) {
	return newServer(config, defaultLimits())
}

func newServer(config Config, limits limits) (*Server, error) {
	limits.idleTimeout = cmp.Or(config.IdleTimeout, limits.idleTimeout)
	s := &Server{
		engine:      config.Engine,
		views:       config.Views,
		log:         config.Log,
		checks:      config.Checks,
		webhooks:    config.Webhooks,
		logger:      cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		limits:      limits,
		eventLoop:   !config.NoEventLoop,
		largeBodies: quota{most: limits.largeBodyBytes},
		batched:     quota{most: limits.batchedPurchases},
		stockPages:  cache.New[string, *latestPage](salesRemembered),
		activity:    cache.New[string, *activity](salesRemembered),
		complaints:  rate.Sometimes{Interval: time.Second},
		served:      make(chan struct{}),
		watchers:    watchers{bySale: map[string]*watcher{}},
	}
	err := s.configureAccess(config.Access)
	if err != nil {
		return nil, err
	}
	if s.files, err = loadDashboard(); err != nil {
		return nil, err
	}
	s.listener = newListener(limits.connections, s.tls != nil, s.complain)
	if s.metrics, err = newMetrics(cmp.Or(config.Metrics, prometheus.NewRegistry()), s); err != nil {
		return nil, err
	}
	s.routes = s.routeTable()
	for _, r := range s.routes {
		r.prepare(s)
	}
	s.working, s.stopWorking = context.WithCancel(context.Background())
	s.serving, s.stopServing = context.WithCancel(s.working)
	s.aside = workers.New(maxIdleWorkers, s.working.Done())
	s.http = &fasthttp.Server{
		Handler:       s.handle,
		ErrorHandler:  s.handleUnreadable,
		ExpectHandler: s.handleExpect,
		ConnState:     noteState,
		// fasthttp logs clients' mistakes only, and quotes broken headers, which may hold a key.
		Logger: slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug),
		// fasthttp reads no more than this of a body. The rest waits until the caller is known and there is room.
		MaxRequestBodySize:           smallBytes,
		StreamRequestBody:            true,
		DisablePreParseMultipartForm: true,
		ReadBufferSize:               maxHeaderBytes,
		ReadTimeout:                  limits.readTimeout,
		WriteTimeout:                 limits.writeTimeout,
		IdleTimeout:                  limits.idleTimeout,
		NoDefaultServerHeader:        true,
		NoDefaultContentType:         true,
		CloseOnShutdown:              true,
	}
	return s, nil
}

func (s *Server) configureAccess(a Access) error {
	keyring, err := auth.NewKeyring(auth.Credentials{
		Keys:    map[auth.Roles][]string{auth.Admin: a.AdminKeys, auth.Shop: a.ShopKeys, auth.Analyst: a.AnalystKeys},
		KeyFile: a.KeyFile, BuyerSecret: a.BuyerSecret, BuyerSecretPrevious: a.BuyerSecretPrevious,
	}, s.logger)
	if err != nil {
		return err
	}
	s.keyring = keyring
	if a.BuyerRate < 0 || math.IsNaN(a.BuyerRate) {
		return fmt.Errorf("the buyer rate must be positive, or 0 for no limit, not %v", a.BuyerRate)
	}
	if a.BuyerRate > 0 {
		s.limiter = auth.NewLimiter(a.BuyerRate)
	}
	if a.TLSCert == "" && a.TLSKey == "" {
		return nil
	}
	if a.TLSCert == "" || a.TLSKey == "" {
		return errors.New("TLS needs both a certificate and a key")
	}
	certificate, err := certs.Open(certs.Files{Use: "gateway", Cert: a.TLSCert, Key: a.TLSKey}, s.logger)
	if err != nil {
		return fmt.Errorf("load the TLS certificate and key: %w", err)
	}
	s.certificate = certificate
	s.tls = &tls.Config{GetCertificate: certificate.ForServer, MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}}
	return nil
}

// Listen binds a host:port, and then serves in the background. Call it once.
func (s *Server) Listen(address string) error {
	port, err := s.bind(address)
	if err == nil {
		s.Serve(port)
	}
	return err
}

// Serve is Listen on a port from Bind, which was given the same Access.
func (s *Server) Serve(port *net.TCPListener) {
	s.listener.TCPListener = port
	var connections net.Listener = s.listener
	if s.tls != nil {
		connections = tls.NewListener(connections, s.tls)
	} else if s.eventLoop {
		s.startLoops()
	}
	go s.keyring.Watch(s.serving)
	go func() {
		defer close(s.served)
		if err := s.http.Serve(connections); err != nil {
			s.logger.Error("the gateway has stopped serving", "error", err)
		}
	}()
	<-s.listener.accepting // Until then, fasthttp's shutdown would not know of the listener.
}

// startLoops leaves every connection to the server where there can be no event loop.
func (s *Server) startLoops() {
	front, err := eventloop.Start(eventloop.Config{
		NewHandler: s.newLoopHandler, Panicked: s.logPanic, Closed: func() { s.listener.open.give(1) },
		Wanted:         func() bool { return s.listener.open.used.Load() >= s.limits.loopsFrom },
		MaxHeaderBytes: maxHeaderBytes, MaxBodyBytes: smallBytes,
		ReadTimeout: s.limits.readTimeout, WriteTimeout: s.limits.writeTimeout, IdleTimeout: s.limits.idleTimeout,
	})
	switch {
	case err == nil:
		s.listener.front = front
		s.feeding.Go(s.listener.feedLoops)
	case !errors.Is(err, eventloop.ErrUnsupported):
		s.logger.Warn("serving without the event loop", "error", err)
	}
}

// URL is where this machine reaches the server, once it listens.
func (s *Server) URL() string {
	if s.listener.TCPListener == nil {
		return ""
	}
	address := s.listener.Addr().(*net.TCPAddr)
	scheme, host := "http://", address.IP.String()
	if s.tls != nil {
		scheme = "https://"
	}
	if address.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	return scheme + net.JoinHostPort(host, strconv.Itoa(address.Port))
}

// Drain makes /readyz fail, and every answer its connection's last. Idle connections stay open, since their clients
// could be sending a request just as they close.
func (s *Server) Drain() {
	s.draining.Store(true)
}

// Shutdown stops listening, ends the streams, and waits for the requests in progress. When ctx ends, it cuts them off.
func (s *Server) Shutdown(ctx context.Context) error {
	defer s.stopWorking()
	s.stopServing()
	if s.listener.TCPListener == nil {
		return nil
	}
	stopHurrying := s.listener.hurry()
	defer stopHurrying()
	front := s.listener.front
	if front != nil {
		_ = s.listener.TCPListener.Close()
		s.feeding.Wait()
		front.Stop()
	}
	err := s.http.ShutdownWithContext(ctx)
	if front != nil {
		err = cmp.Or(err, front.Wait(ctx))
	}
	if err != nil {
		s.listener.cutAll()
		return fmt.Errorf("finish the requests in progress: %w", err)
	}
	<-s.served
	return nil
}

func (s *Server) complain(what string, err error) {
	s.complaints.Do(func() { s.logger.Warn(what, "error", err) })
}

// contain logs a panic in work, and returns it as an error.
func (s *Server) contain(work func() error) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			s.logPanic(fault)
			err = fmt.Errorf("panic: %v", fault)
		}
	}()
	return work()
}

func (s *Server) logPanic(fault any) {
	s.logger.Error("the gateway survived a panic", "panic", fault, "stack", string(debug.Stack()))
}

// Bind checks the access settings and takes a host:port for Serve. A node calls it first, so that a mistake in
// either shows before it has changed anything.
func Bind(address string, access Access) (*net.TCPListener, error) {
	trial := Server{logger: slog.New(slog.DiscardHandler)}
	if err := trial.configureAccess(access); err != nil {
		return nil, err
	}
	return trial.bind(address)
}

func (s *Server) bind(address string) (*net.TCPListener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w", address, err)
	}
	if s.keyring.Open() && !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("refusing to listen on %s: with no keys anyone is an admin, so set FLASHSALE_ADMIN_KEYS "+
			"or --keys, or listen on a loopback address", address)
	}
	return net.ListenTCP("tcp", resolved)
}
