obj-y += table.o limit.o box.o pasted.o math.o
obj-y += caller.o whole.o idle.o
obj-$(CONFIG_OFF) += off.o
