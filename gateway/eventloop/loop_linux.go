package eventloop

import (
	"context"
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"flashsale/internal/wait"
)

const (
	// enoughRequests go to the handler's Flush though more are ready, so that their commit runs while the loop reads on.
	enoughRequests = 256
	// runLength calls of the kernel come in a row, and then our own work for them. Taking turns for each request leaves
	// the processor's caches cold for both.
	runLength = 64
	// A loop that owes a crowd of answers waits for their commit alone, but for no longer than longestDeaf.
	crowd       = 48
	longestDeaf = time.Millisecond
)

// loop is clocked by its load: it reads until there is nothing more, flushes, and sends the answers that have come.
type loop struct {
	*poller
	front   *Front
	config  *Config
	handler Handler

	// The rest belongs to the loop's goroutine. sockets is by file descriptor.
	sockets  []*socket
	open     int
	stopping bool
	// owed counts the sockets that await an answer.
	owed     int
	flushDue bool
	// committing is set from a flush until the next task. prompt is set by an answer that was given at once.
	committing, prompt bool
	tasks              []func()
	// arrivals lie in received, and answers in the framer's output.
	arrivals []arrival
	filled   int
	answers  []answer
	framer   *framer
	received []byte
}

type arrival struct {
	socket *socket
	data   []byte
}

type answer struct {
	socket     *socket
	start, end int
	last       bool
}

func newLoop(f *Front) (*loop, error) {
	poller, err := newPoller(enoughRequests)
	if err != nil {
		return nil, err
	}
	l := &loop{front: f, config: &f.config, poller: poller, framer: newFramer(&f.config)}
	l.received, l.handler = make([]byte, 2*(f.config.MaxHeaderBytes+f.config.MaxBodyBytes)), f.config.NewHandler(l)
	return l, nil
}

func (l *loop) run() {
	const sweepsPerTimeout = 15
	ctx, stop := context.WithCancel(context.Background())
	var sweeping sync.WaitGroup
	sweeping.Go(func() {
		wait.Every(ctx, min(l.config.ReadTimeout, l.config.IdleTimeout)/sweepsPerTimeout, func() { l.Post(l.sweep) })
	})
	for !l.stopping || l.open > 0 {
		ready := l.ready()
		if len(ready) == 0 && !l.flushDue {
			ready = l.wait()
		}
		l.readAll(ready)
		l.runTasks()
	}
	stop()
	sweeping.Wait()
	l.close()
}

// wait ignores the sockets while a crowd's commit is due, unless somebody reads. A purchase that arrives could only wait for
// that commit, and waking for each one costs more than serving it.
func (l *loop) wait() []unix.EpollEvent {
	deaf := l.committing && !l.prompt && l.owed >= crowd
	if l.committing, l.prompt = false, false; deaf {
		l.awaitTask(longestDeaf)
		return nil
	}
	return l.await()
}

// readAll goes on until no socket is ready, or enough have been.
func (l *loop) readAll(ready []unix.EpollEvent) {
	for reads := 0; len(ready) > 0; ready = l.ready() {
		for _, event := range ready {
			if fd := int(event.Fd); fd < len(l.sockets) && l.sockets[fd] != nil {
				l.receive(l.sockets[fd])
			}
		}
		l.serveArrivals()
		if reads += len(ready); reads >= enoughRequests {
			break
		}
	}
	if l.flushDue {
		l.runTask(l.flush)
	}
}

func (l *loop) receive(s *socket) {
	most := len(l.received) / 2
	if len(l.arrivals) >= runLength || l.filled > most {
		l.serveArrivals()
	}
	if data := s.receive(l.received[l.filled:][:most]); len(data) > 0 {
		l.arrivals, l.filled = append(l.arrivals, arrival{s, data}), l.filled+len(data)
	}
}

func (l *loop) serveArrivals() {
	for _, a := range l.arrivals {
		if a.socket.fd >= 0 {
			a.socket.serve(a.data)
		}
	}
	clear(l.arrivals)
	l.arrivals, l.filled = l.arrivals[:0], 0
	l.sendAnswers()
}

// sendAnswers leaves a connection's next request to a task, so that a long pipeline takes turns with the others.
func (l *loop) sendAnswers() {
	if len(l.answers) == 0 {
		return
	}
	output, now := l.framer.output.Bytes(), time.Now()
	for _, a := range l.answers {
		if s := a.socket; s.send(output[a.start:a.end], a.last, now) {
			s.owe(true)
			l.Post(s.serveNext)
		}
	}
	clear(l.answers)
	l.answers = l.answers[:0]
	l.framer.output.Reset()
}

func (l *loop) flush() {
	l.flushDue, l.committing = false, true
	l.handler.Flush()
}

// FlushSoon implements Loop.
func (l *loop) FlushSoon() {
	l.flushDue = true
}

func (l *loop) runTasks() {
	if l.tasks = l.takeTasks(l.tasks); len(l.tasks) > 0 {
		l.committing = false
	}
	for _, task := range l.tasks {
		if l.runTask(task); len(l.answers) >= runLength {
			l.sendAnswers()
		}
	}
	clear(l.tasks)
	l.sendAnswers()
}

func (l *loop) runTask(task func()) {
	defer func() {
		if fault := recover(); fault != nil {
			l.config.Panicked(fault)
		}
	}()
	task()
}

// adopt takes the connection out of Go's own poller, which would otherwise be woken for each request too.
func (l *loop) adopt(tcp *net.TCPConn, fresh bool) bool {
	raw, err := tcp.SyscallConn()
	if err != nil {
		return false
	}
	var fd int
	if raw.Control(func(original uintptr) { fd, err = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) }) != nil || err != nil {
		return false
	}
	_ = tcp.Close()
	l.Post(func() {
		s := &socket{loop: l, fd: fd, fresh: fresh, since: time.Now()}
		for len(l.sockets) <= fd {
			l.sockets = append(l.sockets, nil)
		}
		l.sockets[fd] = s
		l.open++
		s.watch()
	})
	return true
}

// sweep leaves it to the server to tell a client that it has been too slow.
func (l *loop) sweep() {
	now := time.Now()
	for _, s := range l.sockets {
		switch {
		case s == nil || s.owed:
		case s.fresh || len(s.unread) > 0:
			if now.Sub(s.since) >= l.config.ReadTimeout/2 {
				s.handOver(nil, false)
			}
		case now.Sub(s.since) >= l.config.IdleTimeout:
			s.close()
		}
	}
}

func (l *loop) stop() {
	for _, s := range l.sockets {
		if s != nil && !s.owed {
			l.receive(s) // Closing with a request unread would reset the connection.
		}
	}
	l.serveArrivals()
	l.stopping = true
	for _, s := range l.sockets {
		switch {
		case s == nil || s.owed:
		case s.fresh || len(s.unread) > 0:
			s.handOver(nil, false)
		default:
			s.close()
		}
	}
}

func (l *loop) closeAll() {
	for _, s := range l.sockets {
		if s != nil {
			s.close()
		}
	}
}
