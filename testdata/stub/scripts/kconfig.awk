# Every symbol of the first file is on, unless it depends on one that is off or the second file sets it.
$1 == "config" { symbol = "CONFIG_" $2; order[++count] = symbol; value[symbol] = "y" }
$1 == "tristate" { value[symbol] = "m" }
$1 == "depends" { needs[symbol] = "CONFIG_" $3 }
/^CONFIG_/ { split($0, part, "="); value[part[1]] = part[2] }
/^# CONFIG_/ { value[$2] = "n" }
END {
	for (n = 1; n <= count; n++) {
		symbol = order[n]
		if (symbol in needs && value[needs[symbol]] != "y" && value[needs[symbol]] != "m")
			value[symbol] = "n"
		print value[symbol] == "n" ? "# " symbol " is not set" : symbol "=" value[symbol]
	}
}
