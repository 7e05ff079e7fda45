# Read by "make -n" in place of scripts/Makefile.build. It reports what Kbuild would do in one directory.
include $(srctree)/scripts/Makefile.build

# Only the libraries of ARCH_LIB go into vmlinux. Others are for the decompressor or the EFI stub.
kvet-library := $(if $(filter $(patsubst ./%,%,$(obj))/,$(ARCH_LIB)),$(lib-y))
kvet-builtin := $(if $(need-builtin),$(filter %.o,$(real-obj-y) $(kvet-library)))
kvet-module := $(if $(need-modorder),$(filter %.o,$(real-obj-m)))

$(info kvet builtin $(kvet-builtin))
$(info kvet module $(kvet-module))
$(info kvet modules $(filter %.o,$(obj-m)))
$(info kvet makefiles $(MAKEFILE_LIST))
$(foreach d,$(subdir-ym),$(info kvet subdir $d \
	need-builtin=$(if $(filter $d/built-in.a,$(subdir-builtin)),1) \
	need-modorder=$(if $(filter $d/modules.order,$(subdir-modorder)),1)))
# The architecture's own Makefile builds these, as it does the boot code. Kbuild lists them only for "make clean".
kvet-apart := $(if $(filter arch/% ./arch/%,$(obj)),$(filter-out $(subdir-ym),$(addprefix $(obj)/,$(subdir-:/=))))
$(foreach d,$(kvet-apart),$(if $(wildcard $(srctree)/$d/Makefile),$(info kvet apart $d)))
kvet-script := $(if $(filter arch/$(SRCARCH)/kernel,$(patsubst ./%,%,$(obj))),$(if $(wildcard $(srctree)/$(obj)/vmlinux.lds.S),arch/$(SRCARCH)/kernel/vmlinux.lds))

# The last steps of a build have Makefiles of their own, which are asked for their flags.
kvet-ask = $(if $(wildcard $(srctree)/$1),$(info kvet makefiles $(srctree)/$1)$(info kvet $2 $1 \
	$(shell MAKEFLAGS= make -s -I $(srctree) -f $(srctree)/$1 --eval='kvet-ask: ; @echo $3' kvet-ask)))
ifeq ($(obj),.)
$(call kvet-ask,scripts/Makefile.modpost,modpost,$$(modpost-args))
$(call kvet-ask,scripts/Makefile.vmlinux_o,vmlinux-objtool,$$(objtool-args) $$(objtool_args))
endif

ifdef kvet-is-apart
vmlinux: ;
endif

# Kbuild looks through all modules of the directory each time that a command names its own. Once for each object will do.
$(eval kvet-modname-multi = $(value modname-multi))
kvet-remember = $(if $(filter undefined,$(origin kvet-of-$@)),$(eval kvet-of-$$@ := $$(kvet-modname-multi)))
override modname-multi = $(kvet-remember)$(kvet-of-$@)

# make expands SHELL for every recipe, with the target's own variables in scope.
override SHELL = $(if $@,$(info kvet needs $@ $^ $|))/bin/sh
override MAKE = :
override cmd_objtool =
override if_changed_rule = $(if $(filter cc_o_c as_o_S,$1),$(kvet-compile)$(kvet-checkdoc)$(kvet-objtool)$(kvet-shared)$(kvet-symversions))@:
# Some vDSOs and boot loaders have a command of their own. Programs for the host or for user space are left out.
override if_changed_dep = $(if $(and $(filter %.o %.hdrtest $(kvet-script),$@),$(filter %.c %.S %.h,$<),$(filter-out host% user%,$1)),$(kvet-compile))@:
kvet-compile = $(info kvet compile $@ $< $(or $(kvet-part-of),$(modname),-) $(cmd_$1))
# modname looks for the rule's stem in the lists of parts. Under a Makefile's own pattern rule it finds none.
kvet-name = $(patsubst $(patsubst ./%,%,$(obj))/%,%,$@)
kvet-lists = $(filter $(kvet-name),$($(1:.o=-objs)) $($(1:.o=-y)) $($(1:.o=-m)))
kvet-part-of = $(if $(modname-multi),,$(firstword $(foreach m,$(multi-obj-ym),$(if $(call kvet-lists,$m),$(m:.o=)))))
kvet-checkdoc = $(if $(filter cc_o_c,$1),$(if $(cmd_checkdoc),$(info kvet checkdoc $@ $(cmd_checkdoc))))
kvet-shared = $(if $(and $(value cmd_warn_shared_object),$(word 2,$(modname-multi))),\
	$(info kvet shared $@ $(kbuild-file) $(modname-multi)))
# The flags had an underscore in their name at first.
kvet-objtool = $(if $(and $(CONFIG_OBJTOOL),$(or $(is-standard-object),$(objtool-enabled))),\
	$(info kvet objtool $@ $(objtool-args) $(objtool_args)))
kvet-symversions = $(if $(and $(filter as_o_S,$1),$(if $(CONFIG_GENDWARFKSYMS),,$(cmd_gen_symversions_S))),\
	$(info kvet symversions $@ $(cmd_gen_symversions_S)))

.PHONY: kvet-env kvet-objects
kvet-env:
	+@env -0 >../result/env
kvet-objects: $(kvet-script) $(kvet-builtin) $(kvet-module) $(lib-y) $(extra-y) $(always-y) $(if $(kvet-is-apart),$(filter %.o,$(targets)))
