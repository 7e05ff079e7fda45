ccflags-$(CONFIG_DRIVER_WERROR) += -Werror
ccflags-$(CONFIG_WERROR) += -Werror
obj-$(CONFIG_DRIVER) += driver.o
