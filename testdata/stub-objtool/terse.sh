# Stands in for objtool, and like it leaves the later checks out once an earlier one has a warning.
for file; do :; done
symbols=$(nm -n --defined-only "$file" | cut -d' ' -f3)
warned=
# check PREFIX MESSAGE warns of each symbol whose name starts with the prefix.
check() {
	for name in $symbols; do
		case $name in
		"$1"*) echo "$file: warning: objtool: $name+0x0: $2" >&2; warned=y ;;
		esac
	done
}
case $symbols in *crashing*) exit 139 ;; esac
check garbled "unannotated intra-function call"
[ -z "$warned" ] || exit 0
check exposed "call to sleep() with UACCESS enabled"
check falling "return with modified stack frame"
[ -z "$warned" ] || exit 0
check unreached "unreachable instruction"
