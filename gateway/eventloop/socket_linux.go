package eventloop

import (
	"bytes"
	"net"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxPieces is how many reads a request may take before the server gets it, so that none is parsed again and again.
// Many clients send the header and the body apart.
const maxPieces = 3

// socket is a connection in a loop. It has one request at a time, and reads no more until that is answered.
type socket struct {
	loop *loop
	// fd is -1 once it has been closed or handed over.
	fd      int
	watched bool
	// owed is set from a request until its answer has been sent, and serving while the handler has yet to return.
	owed, serving bool
	// unread is what has arrived and is not served, which took so many pieces.
	unread []byte
	pieces int
	// since is when the connection began to wait for a request, or its first byte came. fresh is set until it has had one.
	since time.Time
	fresh bool
}

func (s *socket) watch() {
	if s.watched {
		return
	}
	if s.watched = s.loop.watch(s.fd) == nil; !s.watched {
		s.handOver(nil, false)
	}
}

func (s *socket) owe(owed bool) {
	switch {
	case owed && !s.owed:
		s.loop.owed++
	case s.owed && !owed:
		s.loop.owed--
	}
	s.owed = owed
}

func (s *socket) unwatch() {
	if s.watched {
		s.watched = false
		s.loop.unwatch(s.fd)
	}
}

// receive returns the part of a buffer that it has filled.
func (s *socket) receive(buffer []byte) []byte {
	if s.owed {
		s.unwatch() // The next request, or the end of the client's sending, waits in the kernel.
		return nil
	}
	n, errno := transfer(unix.SYS_RECVFROM, s.fd, buffer, 0)
	switch {
	case n > 0 || errno == unix.EAGAIN || errno == unix.EINTR:
	case len(s.unread) > 0:
		s.handOver(nil, false)
	default:
		s.close()
	}
	return buffer[:n]
}

// transfer receives or sends. Since that never blocks, the scheduler need not be told.
func transfer(call uintptr, fd int, data []byte, flags uintptr) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), flags, 0, 0) //nolint:gosec // As in package unix.
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

// serve takes the first request from what has arrived, and keeps the rest.
func (s *socket) serve(data []byte) {
	defer s.closeOnPanic()
	if len(s.unread) > 0 {
		data = append(s.unread, data...)
	}
	f := s.loop.framer
	r, size, v := f.parse(data)
	if v == whole {
		r.socket, s.serving = s, true
		s.owe(true)
		taken := s.loop.handler.Serve(r)
		if s.serving = false; taken {
			s.keep(data[size:])
			return
		}
		f.release(r)
		s.owe(false)
	}
	if s.keep(data); v != incomplete || s.pieces == maxPieces {
		s.handOver(nil, false)
	} else if s.pieces++; s.pieces == 1 && !s.fresh {
		s.since = time.Now()
	}
}

func (s *socket) serveNext() {
	if s.owe(false); s.fd >= 0 {
		s.serve(nil)
	}
	if s.fd >= 0 && !s.owed {
		s.watch() // The rest of the request may have come while an answer was owed.
	}
}

// keep copies, since the loop's buffer is for the next requests.
func (s *socket) keep(unread []byte) {
	if s.unread = nil; len(unread) > 0 && s.fd >= 0 {
		s.unread = bytes.Clone(unread)
	}
}

func (s *socket) answer(r *Request) {
	defer s.closeOnPanic()
	l := s.loop
	last := l.stopping || r.last()
	l.prompt = l.prompt || s.serving
	start := l.framer.output.Len()
	l.framer.write(r, last)
	l.answers = append(l.answers, answer{s, start, l.framer.output.Len(), last})
}

// send reports whether the connection has another request to serve.
func (s *socket) send(response []byte, last bool, now time.Time) (more bool) {
	if s.fd < 0 {
		return false
	}
	s.owe(false)
	s.since, s.fresh, s.pieces = now, false, 0
	switch sent, errno := transfer(unix.SYS_SENDTO, s.fd, response, unix.MSG_NOSIGNAL); {
	case errno != 0 && errno != unix.EAGAIN && errno != unix.EINTR:
		s.close()
	case sent < len(response):
		s.handOver(bytes.Clone(response[sent:]), last)
	case last:
		s.close()
	default:
		s.watch()
	}
	return len(s.unread) > 0
}

func (s *socket) closeOnPanic() {
	if fault := recover(); fault != nil {
		s.fail(fault)
	}
}

// fail closes the connection without an answer, which tells its client that the outcome is unknown.
func (s *socket) fail(fault any) {
	s.loop.config.Panicked(fault)
	if s.fd >= 0 {
		s.close()
	}
}

func (s *socket) leave() (fd int) {
	s.unwatch()
	s.owe(false)
	fd, s.loop.sockets[s.fd], s.fd, s.unread = s.fd, nil, -1, nil
	s.loop.open--
	return fd
}

func (s *socket) close() {
	_ = unix.Close(s.leave())
	s.loop.config.Closed()
}

func (s *socket) handOver(unsent []byte, last bool) {
	c := &Conn{front: s.loop.front, unread: bytes.Clone(s.unread)}
	if s.fresh || s.pieces > 0 {
		c.waited.Store(int64(time.Since(s.since)))
	}
	file := os.NewFile(uintptr(s.leave()), "connection")
	tasks := &c.front.offering
	if len(unsent) > 0 {
		tasks = &c.front.sending
	}
	tasks.Go(func() {
		connection, err := net.FileConn(file)
		if _ = file.Close(); err != nil {
			c.front.config.Closed() // The process has no file to spare.
			return
		}
		c.TCPConn = connection.(*net.TCPConn)
		c.front.handOver(c, unsent, last)
	})
}
