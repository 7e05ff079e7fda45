package rules

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"kvet/objcheck"
)

// Mitigations are the hardening options that a kernel is built with.
type Mitigations struct {
	IBT, SLS, Rethunk, Retpoline, BTI bool
}

type mitigation struct {
	name    string
	on      *bool
	symbols []string // in Kconfig, where most have been renamed
}

func (m *Mitigations) each() []mitigation {
	return []mitigation{
		{"ibt", &m.IBT, []string{"X86_KERNEL_IBT"}},
		{"sls", &m.SLS, []string{"SLS", "MITIGATION_SLS", "ARM64"}}, // which has no option to do without
		{"rethunk", &m.Rethunk, []string{"RETHUNK", "MITIGATION_RETHUNK"}},
		{"retpoline", &m.Retpoline, []string{"RETPOLINE", "MITIGATION_RETPOLINE"}},
		{"bti", &m.BTI, []string{btiSymbol}},
	}
}

// overlap reports whether any mitigation is on in both.
func (m Mitigations) overlap(other Mitigations) bool {
	return m.IBT && other.IBT || m.SLS && other.SLS || m.Rethunk && other.Rethunk || m.Retpoline && other.Retpoline || m.BTI && other.BTI
}

// Names lists the mitigations that are on.
func (m Mitigations) Names() []string {
	names := []string{}
	for _, each := range m.each() {
		if *each.on {
			names = append(names, each.name)
		}
	}
	return names
}

// ParseMitigations is the reverse of Names. It also takes "none".
func ParseMitigations(names []string) (Mitigations, error) {
	var m Mitigations
	for _, name := range names {
		name = strings.ToLower(strings.TrimSpace(name))
		known := name == "none"
		for _, each := range m.each() {
			if each.name == name {
				*each.on = true
				known = true
			}
		}
		if !known {
			return m, fmt.Errorf("there is no mitigation %q; choose from ibt, sls, rethunk, retpoline, bti and none", name)
		}
	}
	return m, nil
}

// ConfiguredMitigations reads them from the text of a kernel's .config.
func ConfiguredMitigations(config string) Mitigations {
	var m Mitigations
	all := m.each()
	for line := range strings.Lines(config) {
		name, on := strings.CutSuffix(strings.TrimSpace(line), "=y")
		if !on {
			continue
		}
		for _, each := range all {
			if slices.Contains(each.symbols, strings.TrimPrefix(name, "CONFIG_")) {
				*each.on = true
			}
		}
	}
	return m
}

// InferMitigations guesses them from the code, for when there is no config. The objects are of one architecture.
func InferMitigations(objects []*objcheck.Object) Mitigations {
	if len(objects) == 0 {
		return Mitigations{}
	}
	if infer := inferences[objects[0].Machine]; infer != nil {
		return infer(objects)
	}
	return Mitigations{}
}

var inferences = map[elf.Machine]func([]*objcheck.Object) Mitigations{elf.EM_X86_64: inferForX86, elf.EM_AARCH64: inferForARM64}

func inferForARM64(objects []*objcheck.Object) Mitigations {
	compiledWithBTI := func(o *objcheck.Object) bool { return o.FromC() && o.BuiltWithBTI() }
	return Mitigations{SLS: true, BTI: slices.ContainsFunc(objects, compiledWithBTI)}
}

func inferForX86(objects []*objcheck.Object) Mitigations {
	var m Mitigations
	exits, trapped := 0, 0
	for _, o := range objects {
		for i := range o.Insns() {
			m.IBT = m.IBT || i.Landing()
			switch i.Kind {
			case objcheck.Return, objcheck.IndirectJump:
				if !i.Has(objcheck.RetpolineSafe) {
					exits++
					if i.End().Kind() == objcheck.Int3 {
						trapped++
					}
				}
			case objcheck.Call, objcheck.Jump:
				to := i.Destination()
				m.Rethunk = m.Rethunk || to.ReturnThunk()
				m.Retpoline = m.Retpoline || to.IndirectThunk()
			}
		}
	}
	// Return thunks leave no ret to judge by, and cannot be had without retpolines. A few trapped
	// exits prove nothing, as a linker pads with int3 too.
	m.Retpoline = m.Retpoline || m.Rethunk
	m.SLS = m.Rethunk || trapped > 0 && trapped*10 >= exits
	return m
}
