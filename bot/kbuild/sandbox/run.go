package sandbox

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"strings"
	"syscall"
	"time"
)

// Run runs the job. A script that fails is a Result; an error means that nothing is known about it.
func (b *Box) Run(ctx context.Context, j Job) (Result, error) {
	attributes := &syscall.SysProcAttr{Setpgid: true}
	if b.cgroup == "" {
		return b.run(ctx, j, attributes)
	}
	group, err := b.cgroup.newJob(b.Limits)
	if err != nil {
		return Result{}, err
	}
	defer func() { go group.remove() }()
	dir, err := os.Open(string(group))
	if err != nil {
		return Result{}, err
	}
	defer dir.Close()
	attributes.UseCgroupFD = true
	attributes.CgroupFD = int(dir.Fd())
	result, err := b.run(ctx, j, attributes)
	if exceeded := group.exceeded(b.Limits); exceeded != nil {
		return Result{}, exceeded
	}
	return result, err
}

func (b *Box) run(ctx context.Context, j Job, attributes *syscall.SysProcAttr) (Result, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	ctx, cancel := context.WithTimeoutCause(ctx, b.Limits.Time, fmt.Errorf("%w: it ran for more than %v", ErrLimit, b.Limits.Time))
	defer cancel()
	argv, dir := j.argv(), "/"
	if b.Confined() {
		argv = b.confine(&j)
	} else {
		var err error
		dir, err = stage(&j)
		if err != nil {
			return Result{}, err
		}
		defer os.RemoveAll(dir)
	}
	log := &logBuffer{stop: stop}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = dir
	cmd.Env = append([]string{}, j.Env...) // nil would hand on kvet's own
	cmd.Stderr = log
	cmd.SysProcAttr = attributes
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	results, err := b.start(ctx, cmd, stop)
	if err != nil {
		return Result{}, err
	}
	copyErr := extract(results, j.Into, b.Limits.Output)
	if copyErr != nil && !errors.Is(copyErr, io.ErrUnexpectedEOF) {
		stop(copyErr)
	}
	err = cmd.Wait()
	text, ran := strings.CutPrefix(log.text.String(), started)
	status := cmd.ProcessState.ExitCode() // negative if the sandbox itself was killed
	switch {
	case ctx.Err() != nil:
		return Result{}, context.Cause(ctx)
	case !ran || status < 0 || status == resultsLost:
		return Result{}, fmt.Errorf("%w: %s", err, strings.TrimSpace(text))
	case status > 0:
		return Result{Status: status, Log: text}, nil
	}
	return Result{Log: text}, errors.Join(err, copyErr)
}

func (b *Box) start(ctx context.Context, cmd *exec.Cmd, stop func(error)) (io.Reader, error) {
	results, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if b.Confined() {
		filter, err := pipeOf(b.filter)
		if err != nil {
			return nil, err
		}
		defer filter.Close()
		cmd.ExtraFiles = append(cmd.ExtraFiles, filter) // descriptor 3
	}
	if b.watched() {
		info, theirs, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		defer theirs.Close()
		cmd.ExtraFiles = append(cmd.ExtraFiles, theirs) // descriptor 4
		go b.Limits.watch(ctx, info, stop)
	}
	return results, cmd.Start()
}

// A logBuffer stops the job that floods it.
type logBuffer struct {
	text bytes.Buffer
	stop func(error)
}

func (l *logBuffer) Write(p []byte) (int, error) {
	const maxLog = 32 << 20
	if l.text.Len()+len(p) > maxLog {
		l.stop(fmt.Errorf("%w: it printed more than %d MiB", ErrLimit, maxLog>>20))
		return len(p), nil
	}
	return l.text.Write(p)
}

// extract copies the plain files of a tar stream, and nothing else, into a directory.
func extract(stream io.Reader, into string, limit int64) error {
	if into == "" {
		return nil
	}
	root, err := os.OpenRoot(into)
	if err != nil {
		return err
	}
	defer root.Close()
	archive := tar.NewReader(stream)
	for {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.CopyN(io.Discard, stream, 1<<20) // tar pads its output
			if errors.Is(err, io.EOF) {
				return nil
			}
			return fmt.Errorf("%w: it wrote past the end of its results", ErrLimit)
		}
		if err != nil {
			return err
		}
		const perFile = 4096
		limit -= min(h.Size, limit) + perFile
		if limit < 0 {
			return fmt.Errorf("%w: its results are too large", ErrLimit)
		}
		if h.Typeflag == tar.TypeReg {
			if err := extractFile(root, h, archive); err != nil {
				return err
			}
		}
	}
}

func extractFile(root *os.Root, h *tar.Header, content io.Reader) error {
	if err := root.MkdirAll(path.Dir(h.Name), 0o755); err != nil {
		return err
	}
	f, err := root.OpenFile(h.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644|os.FileMode(h.Mode)&0o111)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close(), root.Chtimes(h.Name, h.ModTime, h.ModTime))
}
