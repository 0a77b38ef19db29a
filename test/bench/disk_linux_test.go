package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"flashsale/test/rig"
)

const delayerVariable = "BENCH_DELAYS_SYNCS"

// delaySyncs adds slowSync to each fsync and fdatasync of the processes that this goroutine starts from now on.
// They inherit a seccomp filter from its thread, which holds those two calls and slows no other.
func delaySyncs(b *testing.B) {
	runtime.LockOSThread() // It stays locked, so the thread and its filter end with the run.
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // The call's number.
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_FSYNC, Jt: 2},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_FDATASYNC, Jt: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	require.NoError(b, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})))
	if errno != 0 {
		b.Fatal("this system refuses a seccomp filter with a listener:", errno)
	}

	// The delays come from another process, because in this one they would queue behind a rival's gateway.
	self, err := os.Executable()
	require.NoError(b, err)
	listener, delayer := os.NewFile(fd, "seccomp"), exec.CommandContext(b.Context(), self)
	delayer.Env, delayer.ExtraFiles = []string{delayerVariable + "=1"}, []*os.File{listener}
	rig.Start(b, delayer)
	require.NoError(b, listener.Close())

	file, err := os.Create(filepath.Join(b.TempDir(), "synced"))
	require.NoError(b, err)
	defer file.Close()
	require.NoError(b, file.Sync()) // This one also waits for the delayer to start.
	began := time.Now()
	require.NoError(b, file.Sync())
	require.GreaterOrEqual(b, time.Since(began), slowSync)
}

// heldCall and callVerdict are the kernel's seccomp_notif and seccomp_notif_resp.
type (
	heldCall struct {
		id uint64
		_  [72]byte
	}
	callVerdict struct {
		id    uint64
		_     [12]byte
		flags uint32
	}
)

// delaySyncsIfAsked never returns in the process that delaySyncs starts.
func delaySyncsIfAsked() {
	const listener = 3
	for os.Getenv(delayerVariable) != "" {
		var call heldCall
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call)))
		if errno == unix.EINTR || errno == unix.ENOENT { // ENOENT: the caller was interrupted or killed.
			continue
		} else if errno != 0 {
			panic(errno)
		}
		go func() {
			// Go's timers would oversleep by up to a millisecond.
			for left := unix.NsecToTimespec(slowSync.Nanoseconds()); unix.Nanosleep(&left, &left) != nil; { //nolint:revive // A signal cut the sleep short.
			}
			verdict := callVerdict{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&verdict)))
		}()
	}
}
