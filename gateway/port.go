package gateway

import (
	"fmt"
	"log/slog"
	"net"
)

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
			"or listen on a loopback address", address)
	}
	return net.ListenTCP("tcp", resolved)
}
