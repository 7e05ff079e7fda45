obj-y += entry.o inline.o
