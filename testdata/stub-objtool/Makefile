$(O)/objtool: objtool.sh noreturns.h
	cat noreturns.h objtool.sh >$@
	chmod +x $@
