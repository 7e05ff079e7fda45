package kbuild

import (
	"maps"
	"slices"
	"strings"
)

// Results are the outputs of one kernel so far, found by object and by the files that they read.
type Results struct {
	Kernel *Kernel

	outputs map[string]*Output
	readers map[string]*readers
}

// readers are the objects that read one file.
type readers struct {
	first []*Output
	count int
}

// mostReaders bounds the objects listed for one file. Every object of a kernel reads a thousand headers.
const mostReaders = 256

// NewResults starts with none.
func NewResults(k *Kernel) *Results {
	return &Results{Kernel: k, outputs: map[string]*Output{}, readers: map[string]*readers{}}
}

// Add notes an output and the files that went into it, unless its object has one already.
func (r *Results) Add(out *Output, read []string) {
	if r.outputs[out.Unit.Object] != nil {
		return
	}
	r.outputs[out.Unit.Object] = out
	if out.Failed() {
		return
	}
	for _, file := range slices.Compact(slices.Sorted(slices.Values(read))) {
		known := r.readers[file]
		if known == nil {
			known = &readers{}
			r.readers[strings.Clone(file)] = known // the name is cut from a long list, which must not stay
		}
		known.count++
		if known.count <= mostReaders {
			known.first = append(known.first, out)
		}
	}
}

// Output returns that of the object, or nil if it was not asked for or this kernel lacks it.
func (r *Results) Output(object string) *Output { return r.outputs[object] }

// Failures returns the outputs of the units that did not compile, in the order of their objects.
func (r *Results) Failures() []*Output {
	var failures []*Output
	for _, object := range slices.Sorted(maps.Keys(r.outputs)) {
		if out := r.outputs[object]; out != nil && out.Failed() {
			failures = append(failures, out)
		}
	}
	return failures
}

// Failed reports whether the object was tried and did not compile.
func (r *Results) Failed(object string) bool {
	out := r.outputs[object]
	return out != nil && out.Failed()
}

// Compiled reports whether the object was tried and compiled.
func (r *Results) Compiled(object string) bool {
	out := r.outputs[object]
	return out != nil && !out.Failed()
}

// Readers returns the first of the objects that compiled and that, by the compiler's own list, read the file.
func (r *Results) Readers(file string) []*Output { return r.readersOf(file).first }

// CountReaders returns the number of all such objects.
func (r *Results) CountReaders(file string) int { return r.readersOf(file).count }

func (r *Results) readersOf(file string) readers {
	if known := r.readers[file]; known != nil {
		return *known
	}
	return readers{}
}
