# Every symbol of the first file is on, unless it depends on one that is off or the second file sets it.
# With least=1, those that have a prompt start as off.
# Another architecture has its symbol in place of X86_64.
arch && $0 == "config X86_64" { $2 = arch }
$1 == "config" { symbol = "CONFIG_" $2; order[++count] = symbol; value[symbol] = "y" }
$1 == "tristate" { value[symbol] = "m" }
/^\t(bool|tristate) "/ { asks[symbol] = 1 }
$1 == "depends" { needs[symbol] = "CONFIG_" $3 }
$1 == "select" { selector["CONFIG_" $2] = symbol }
/^CONFIG_/ { split($0, part, "="); value[part[1]] = part[2]; given[part[1]] = 1 }
/^# CONFIG_/ { value[$2] = "n" }
END {
	for (n = 1; n <= count; n++) {
		symbol = order[n]
		if (least && symbol in asks && !(symbol in given))
			value[symbol] = "n"
		if (symbol in needs && value[needs[symbol]] != "y" && value[needs[symbol]] != "m")
			value[symbol] = "n"
		complain(symbol, substr(symbol, 8))
		print value[symbol] == "n" ? "# " symbol " is not set" : symbol "=" value[symbol]
	}
}
# It knows two of Kconfig's complaints, and of cycles only the shortest.
function complain(symbol, name) {
	if (symbol in needs && needs[symbol] in needs && needs[needs[symbol]] == symbol) {
		other = substr(needs[symbol], 8)
		printf "error: recursive dependency detected!\n\tsymbol %s depends on %s\n\tsymbol %s depends on %s\n", name, other, other, name >"/dev/stderr"
		exit 1
	}
	if (symbol in selector && symbol in needs && value[symbol] == "n") {
		printf "\nWARNING: unmet direct dependencies detected for %s\n  Depends on [n]: %s [=n]\n", name, substr(needs[symbol], 8) >"/dev/stderr"
		printf "  Selected by [y]:\n  - %s [=y]\n", substr(selector[symbol], 8) >"/dev/stderr"
	}
}
