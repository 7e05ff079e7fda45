package rules

import (
	"slices"

	"kvet/objcheck"
)

// This is the part of the noinstr rule for calls through pv_ops, the table that hypervisors fill in.

const pointerSize = 8

// paravirtTables have the layout of pv_ops. Up to Linux 6.12 Xen copies its own over that.
var paravirtTables = []string{"pv_ops", "xen_cpu_ops", "xen_irq_ops", "xen_mmu_ops"}

func slotOf(t objcheck.Target) (slot int, paravirt bool) {
	table, offset := t.Place()
	return offset / pointerSize, slices.Contains(paravirtTables, table)
}

// paravirtSlot returns the one of pv_ops that an indirect call goes through.
func paravirtSlot(call *objcheck.Insn) (slot int, paravirt bool) {
	if call.Kind != objcheck.IndirectCall && call.Kind != objcheck.IndirectJump {
		return 0, false
	}
	place, fixed := call.Slot()
	if !fixed {
		return 0, false
	}
	return slotOf(place)
}

// paravirtSlots returns the functions that the objects at hand put into each slot.
func (p *Program) paravirtSlots() map[int][]objcheck.Addr {
	slots := map[int][]objcheck.Addr{}
	for _, o := range p.Objects {
		for _, store := range paravirtStores(o) {
			slot, paravirt := slotOf(store.Place)
			to, resolved := p.Resolve(o, store.Value)
			if paravirt && resolved && !slices.Contains(slots[slot], to) {
				slots[slot] = append(slots[slot], to)
			}
		}
	}
	return slots
}

// paravirtStores returns the entries of the object's tables, and its code that writes to a table.
func paravirtStores(o *objcheck.Object) []objcheck.Store {
	var stores []objcheck.Store
	var tables []*objcheck.Symbol
	isTable := func(s *objcheck.Symbol) bool {
		named := slices.Contains(paravirtTables, s.Name)
		if named && s.Section != nil {
			tables = append(tables, s)
		}
		return named
	}
	for ref := range o.Relocations(func(s *objcheck.Section) bool { return s.Code }, isTable) {
		i, _ := ref.From.Decode()
		if store, ok := i.Store(); ok {
			stores = append(stores, store)
		}
	}
	for _, table := range tables {
		for ref := range table.Section.References() {
			if table.Contains(ref.From) {
				stores = append(stores, objcheck.Store{Place: objcheck.Target{Local: ref.From}, Value: ref.To})
			}
		}
	}
	return stores
}

// slotsWorsen reports whether a slot that held a noinstr function now holds one more that is not.
func (c Comparison) slotsWorsen() bool {
	count := func(functions []objcheck.Addr) (noinstr, others int) {
		for _, to := range functions {
			if isNoinstr(to.Section) {
				noinstr++
			}
		}
		return noinstr, len(functions) - noinstr
	}
	after := c.After.paravirtSlots()
	for slot, functions := range c.Before.paravirtSlots() {
		noinstr, others := count(functions)
		_, othersNow := count(after[slot])
		if noinstr > 0 && othersNow > others {
			return true
		}
	}
	return false
}
