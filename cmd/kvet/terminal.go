package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"kvet/bot/compare"
	"kvet/bot/report"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

func useColour() bool { return isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == "" }

// A progressLine shows slow work on standard error.
type progressLine struct {
	mu    sync.Mutex
	shown bool
	// logged is when show last wrote a line, or was first called.
	logged time.Time
}

func (p *progressLine) draw(what string, done, total int) {
	line := []rune(report.Clean(what))
	if total > 0 {
		const cells = 20
		filled := cells * done / total
		line = []rune(fmt.Sprintf("[%s%s] %d/%d %s", strings.Repeat("#", filled), strings.Repeat(".", cells-filled), done, total, string(line)))
	}
	if columns, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && columns > 0 {
		line = line[:min(len(line), columns-1)]
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shown = true
	fmt.Fprint(os.Stderr, "\r\x1b[K", string(line))
}

// show keeps to one line of a terminal. Where there is none, it writes a line each minute.
func (p *progressLine) show(now compare.Progress) {
	if isTerminal(os.Stderr) {
		p.draw(now.Stage+now.TimeLeft(), now.Done, now.Total)
		return
	}
	if p.logged.IsZero() {
		p.logged = time.Now()
	}
	if time.Since(p.logged) >= time.Minute {
		p.logged = time.Now()
		fmt.Fprintln(os.Stderr, "kvet:", report.Clean(now.String()))
	}
}

func (p *progressLine) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shown {
		p.shown = false
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}
