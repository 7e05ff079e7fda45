package sandbox

import (
	"encoding/binary"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// absentCalls would let a job hold memory that the watcher cannot count. To a job they seem not to be
// implemented. Compilers, linkers and make do not need them.
var absentCalls = []uint32{
	// Files and messages that are in no file system.
	unix.SYS_MEMFD_CREATE, unix.SYS_MEMFD_SECRET, unix.SYS_SHMGET, unix.SYS_MSGGET, unix.SYS_SEMGET, unix.SYS_MQ_OPEN,
	unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL,
	// Pinned pages, rings and maps.
	unix.SYS_VMSPLICE, unix.SYS_IO_SETUP, unix.SYS_IO_URING_SETUP, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD,
	// Rust starts programs with the help of socketpair, so that stays. But its buffers cannot be
	// enlarged, and open files cannot be parked in them.
	unix.SYS_SOCKET, unix.SYS_SETSOCKOPT, unix.SYS_SENDMSG, unix.SYS_SENDMMSG,
	// Through these a job could make the sandbox's first process hide its /proc from the watcher.
	unix.SYS_PTRACE, unix.SYS_PROCESS_VM_WRITEV,
	// A filter cannot read the flags of clone3. The C library falls back on clone.
	unix.SYS_CLONE3,
}

// refusedFlags are calls that fail if one argument has all of some bits.
var refusedFlags = []struct{ call, argument, bits uint32 }{
	// In a user namespace of its own, a job could mount a tmpfs of any size.
	{unix.SYS_UNSHARE, 0, unix.CLONE_NEWUSER},
	{unix.SYS_CLONE, 0, unix.CLONE_NEWUSER},
	// Shared anonymous memory keeps its pages when they are unmapped.
	{unix.SYS_MMAP, 3, unix.MAP_SHARED | unix.MAP_ANONYMOUS},
}

// auditArch has the kernel's names for the machines that the filter is right for. All are little-endian.
var auditArch = map[string]uint32{
	"amd64":   unix.AUDIT_ARCH_X86_64,
	"arm64":   unix.AUDIT_ARCH_AARCH64,
	"loong64": unix.AUDIT_ARCH_LOONGARCH64,
	"ppc64le": unix.AUDIT_ARCH_PPC64LE,
	"riscv64": unix.AUDIT_ARCH_RISCV64,
}

// Offsets in the kernel's struct seccomp_data.
const (
	offsetCall      = 0
	offsetArch      = 4
	offsetArguments = 16
)

// x32Calls is where the numbers of the x32 ABI start.
const x32Calls = 0x40000000

// seccompFilter returns the program that bubblewrap installs for every job.
func seccompFilter() ([]byte, error) {
	arch, known := auditArch[runtime.GOARCH]
	if !known {
		return nil, fmt.Errorf("kvet has no system call filter for %s", runtime.GOARCH)
	}
	load := func(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }
	kill := bpf.RetConstant{Val: unix.SECCOMP_RET_KILL_PROCESS}
	absent := bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
	refuse := bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
	allow := bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}

	// The 32-bit ABIs have the same calls under other numbers.
	program := []bpf.Instruction{
		load(offsetArch),
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: arch, SkipTrue: 1},
		kill,
		load(offsetCall),
		bpf.JumpIf{Cond: bpf.JumpLessThan, Val: x32Calls, SkipTrue: 1},
		kill,
	}
	for _, call := range absentCalls {
		program = append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: call, SkipFalse: 1}, absent)
	}
	for _, r := range refusedFlags {
		judge := []bpf.Instruction{
			load(offsetArguments + 8*r.argument),
			bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: r.bits},
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: r.bits, SkipFalse: 1},
			refuse,
			allow,
		}
		program = append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: r.call, SkipFalse: uint8(len(judge))})
		program = append(program, judge...)
	}
	program = append(program, allow)

	raw, err := bpf.Assemble(program)
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.NativeEndian, raw)
}

// pipeOf returns a pipe to read data from, which must fit its buffer.
func pipeOf(data []byte) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	if _, err := w.Write(data); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}
