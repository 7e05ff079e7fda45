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

// A paravirtUse is what a summary says of pv_ops.
type paravirtUse struct {
	// Calls means that noinstr code calls through it.
	Calls  bool
	Stores []slotStore
}

// A slotStore puts a function into a slot. If that is the object's own, Noinstr says what it is like.
type slotStore struct {
	Slot         int
	Function     string
	Own, Noinstr bool
}

func noteSlots(p *Program, o *objcheck.Object, s *Summary) {
	if !p.validatesNoinstr() {
		return
	}
	s.Paravirt.Calls = slices.ContainsFunc(bareCalls(o), func(call objcheck.Insn) bool {
		_, paravirt := paravirtSlot(&call)
		return paravirt
	})
	for _, store := range paravirtStores(o) {
		if slot, paravirt := slotOf(store.Place); paravirt {
			name, _ := store.Value.Place()
			home := store.Value.Local.Section
			s.Paravirt.Stores = append(s.Paravirt.Stores, slotStore{slot, name, home != nil, isNoinstr(home)})
		}
	}
}

// countSlots returns for each slot how many of the functions at hand in it are noinstr, and how many are not.
func countSlots(all *Linkage) (noinstr, others map[int]int) {
	noinstr, others = map[int]int{}, map[int]int{}
	for _, o := range all.objects {
		for _, store := range o.Paravirt.Stores {
			d, found := all.resolve("", store.Function)
			switch {
			case store.Noinstr, !store.Own && found && union(d.Unmet)&bitOf(noinstrCallee) == 0:
				noinstr[store.Slot]++
			case store.Own, found:
				others[store.Slot]++
			}
		}
	}
	return noinstr, others
}

// askAboutSlots asks for all noinstr code if a slot that held a noinstr function now holds one more that is not.
func askAboutSlots(c Comparison) []Inquiry {
	noinstr, others := countSlots(c.Before)
	_, othersNow := countSlots(c.After)
	for slot := range noinstr {
		if othersNow[slot] > others[slot] {
			objects := objectsWithSlots(c)
			return []Inquiry{{Question: Question{Kind: NoinstrCode}, Object: objects[slices.IndexFunc(objects, c.changed)]}}
		}
	}
	return nil
}

// objectsWithSlots returns all that call through pv_ops, fill it in or define what it holds, if any of them has changed.
func objectsWithSlots(c Comparison) []string {
	var objects []string
	for _, all := range []*Linkage{c.After, c.Before} {
		for _, o := range all.objects {
			if o.Paravirt.Calls || len(o.Paravirt.Stores) > 0 {
				objects = append(objects, o.name)
			}
			for _, store := range o.Paravirt.Stores {
				for _, d := range all.definitions[store.Function] {
					objects = append(objects, d.object.name)
				}
			}
		}
	}
	if !slices.ContainsFunc(objects, c.changed) {
		return nil
	}
	return objects
}
