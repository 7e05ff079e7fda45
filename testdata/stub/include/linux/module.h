#ifndef MODULE_H
#define MODULE_H
#define __init __attribute__((section(".init.text")))
#define __initdata __attribute__((section(".init.data")))
#define __weak __attribute__((weak))
#define noinstr __attribute__((noinline, section(".noinstr.text")))

#define EXPORT_AS(name, licence, namespace) \
	asm(".pushsection .export_symbol, \"a\"\n__export_symbol_" #name ": .asciz \"" licence "\", \"" namespace "\"\n" \
	    ".dc.a " #name "\n.popsection")
#define EXPORT_SYMBOL(name) EXPORT_AS(name, "", "")
#define EXPORT_SYMBOL_GPL(name) EXPORT_AS(name, "GPL", "")
#define EXPORT_SYMBOL_NS(name, namespace) EXPORT_AS(name, "", namespace)

#define MODULE_INFO(tag, text) asm(".pushsection .modinfo, \"a\"\n.asciz \"" #tag "=" text "\"\n.popsection")
#define MODULE_LICENSE(text) MODULE_INFO(license, text)
#define MODULE_IMPORT_NS(text) MODULE_INFO(import_ns, text)
#endif
