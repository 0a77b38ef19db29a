package eventloop

import (
	"encoding/binary"
	"errors"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// poller is all that a loop waits for: sockets with something to read, and tasks. Libraries run their own loop around
// epoll, and so can neither say when nothing more is ready nor wait for tasks alone.
type poller struct {
	epoll, bell int
	events      []unix.EpollEvent
	woken       chan struct{}
	timeout     *time.Timer

	// mu is also held while the bell is rung, so that nobody writes to a file that has been closed and reused.
	mu    sync.Mutex
	tasks []func()
	state pollerState
}

type pollerState uint8

const (
	working pollerState = iota
	awaitingAnything
	awaitingTasks
	closed
)

// newPoller reports up to so many sockets at once.
func newPoller(most int) (*poller, error) {
	p := &poller{events: make([]unix.EpollEvent, most), woken: make(chan struct{}, 1), timeout: time.NewTimer(time.Hour)}
	var noEpoll, noBell error
	p.epoll, noEpoll = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	p.bell, noBell = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	// Each ring is an edge, so the bell need not be read.
	rung := &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: int32(p.bell)}
	if err := errors.Join(noEpoll, noBell, unix.EpollCtl(p.epoll, unix.EPOLL_CTL_ADD, p.bell, rung)); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *poller) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state, p.tasks = closed, nil
	_, _ = unix.Close(p.epoll), unix.Close(p.bell)
}

func (p *poller) watch(fd int) error {
	return unix.EpollCtl(p.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)})
}

func (p *poller) unwatch(fd int) {
	_ = unix.EpollCtl(p.epoll, unix.EPOLL_CTL_DEL, fd, nil)
}

// Post implements Loop. Only the first of many tasks wakes the loop, and one that has ended drops them.
func (p *poller) Post(task func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch p.state {
	case closed:
		return
	case awaitingAnything:
		var one [8]byte
		binary.NativeEndian.PutUint64(one[:], 1)
		_, _ = unix.Write(p.bell, one[:])
	case awaitingTasks:
		select {
		case p.woken <- struct{}{}:
		default:
		}
	case working:
	}
	p.tasks, p.state = append(p.tasks, task), working
}

// takeTasks puts the next ones in spare's memory.
func (p *poller) takeTasks(spare []func()) []func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	tasks := p.tasks
	p.tasks, p.state = spare[:0], working
	return tasks
}

// enter reports whether the loop may wait, which it may not with a task to run.
func (p *poller) enter(state pollerState) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.tasks) == 0 {
		p.state = state
	}
	return len(p.tasks) == 0
}

// ready does not block, so the scheduler need not be told of it.
func (p *poller) ready() []unix.EpollEvent {
	events := uintptr(unsafe.Pointer(&p.events[0])) //nolint:gosec // As in package unix. The slice is on the heap, and stays there.
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.epoll), events, uintptr(len(p.events)), 0, 0, 0)
	if errno != 0 {
		return nil
	}
	return p.events[:n]
}

// await returns once there is a task, or with the sockets that are ready.
func (p *poller) await() []unix.EpollEvent {
	runtime.Gosched() // A thread in the kernel keeps its processor for a while, and with it the goroutines that it has woken.
	if !p.enter(awaitingAnything) {
		return nil
	}
	n, _ := unix.EpollWait(p.epoll, p.events, -1) // It fails only if a signal comes.
	p.enter(working)
	return p.events[:max(0, n)]
}

// awaitTask leaves the loop's thread to other goroutines until there is a task, or for so long.
func (p *poller) awaitTask(longest time.Duration) {
	if p.enter(awaitingTasks) {
		p.timeout.Reset(longest)
		select {
		case <-p.woken:
		case <-p.timeout.C:
		}
		p.timeout.Stop()
	}
}
