package kbuild

import "slices"

// Results are the outputs of one kernel so far, found by object and by the files that they read.
type Results struct {
	Kernel *Kernel

	outputs map[string]*Output
	readers map[string][]*Output
	count   map[string]int
}

// mostReaders bounds the objects listed for one file. Every object of a kernel reads a thousand headers.
const mostReaders = 256

// NewResults starts with none.
func NewResults(k *Kernel) *Results {
	return &Results{Kernel: k, outputs: map[string]*Output{}, readers: map[string][]*Output{}, count: map[string]int{}}
}

// Add notes an output, unless its object has one already.
func (r *Results) Add(out *Output) {
	if r.outputs[out.Unit.Object] != nil {
		return
	}
	r.outputs[out.Unit.Object] = out
	if out.Failed() {
		return
	}
	for _, file := range slices.Compact(slices.Sorted(slices.Values(out.Read()))) {
		r.count[file]++
		if r.count[file] <= mostReaders {
			r.readers[file] = append(r.readers[file], out)
		}
	}
}

// Output returns that of the object, or nil if it was not asked for or this kernel lacks it.
func (r *Results) Output(object string) *Output { return r.outputs[object] }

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
func (r *Results) Readers(file string) []*Output { return r.readers[file] }

// CountReaders returns the number of all such objects.
func (r *Results) CountReaders(file string) int { return r.count[file] }
