package review

import (
	"kvet/bot/locate/asmsource"
	"kvet/bot/locate/csource"
	"kvet/objcheck"
)

// exactPosition is position, but it searches the source for code that comes from a file-scope asm().
func (b *build) exactPosition(a objcheck.Addr) (file string, line int) {
	file, line = b.position(a)
	if line > 0 || csource.IsAssembly(file) {
		return file, line
	}
	candidates := []string{file}
	if a.Section.Code { // data without a line is mostly C's own
		candidates = append(candidates, b.Output(a.Section.Object.Name).Read()...)
	}
	place := asmsource.PlaceOf(a.Origin())
	for _, candidate := range candidates {
		line = place.Line(string(b.Kernel.Tree.Read(candidate)), b.Kernel.Enabled)
		if line > 0 {
			return candidate, line
		}
	}
	return file, 0
}
