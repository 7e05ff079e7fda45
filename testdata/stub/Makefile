# As much of Kbuild as kvet relies on, so that a whole review takes a fraction of a second.
export srctree := $(patsubst %/Makefile,%,$(lastword $(MAKEFILE_LIST)))
export CC = $(CROSS_COMPILE)gcc
export SRCARCH := $(patsubst i386,x86,$(ARCH))
symbol_i386 := X86_32
symbol_arm64 := ARM64
bits_i386 := -m32
branches_x86 := -fcf-protection=branch
export LINUXINCLUDE := -nostdinc -I$(srctree)/include -include include/generated/autoconf.h
export KBUILD_CFLAGS := -O2 -Wall -fno-pie $(bits_$(ARCH)) $(branches_$(ARCH)) -mharden-sls=all $(KCFLAGS) $(KCPPFLAGS)
export KBUILD_AFLAGS := -D__ASSEMBLY__ $(bits_$(ARCH)) $(KAFLAGS) $(KCPPFLAGS)
configure = awk -v arch=$(symbol_$(ARCH)) -f $(srctree)/scripts/kconfig.awk $(srctree)/Kconfig

allmodconfig:
	$(configure) $(KCONFIG_ALLCONFIG) >.config
allnoconfig:
	$(configure) $(KCONFIG_ALLCONFIG) least=1 /dev/null >.config
olddefconfig:
	$(configure) .config >.config.new && mv .config.new .config
prepare0: olddefconfig
	mkdir -p include/config include/generated scripts/basic
	grep = .config >include/config/auto.conf
	sed 's/^/#define /; s/=y/ 1/; s/=m/_MODULE 1/' include/config/auto.conf >include/generated/autoconf.h
	install $(srctree)/scripts/fixdep scripts/basic
