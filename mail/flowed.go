package mail

import (
	"bytes"
	"strings"
)

// unflow undoes format=flowed (RFC 3676), given the parameters of a part's Content-Type. It reports
// false for text that is not flowed. Some programs say that it is and send a diff untouched.
func unflow(data []byte, params map[string]string) ([]byte, bool) {
	if !strings.EqualFold(params["format"], "flowed") {
		return data, false
	}
	joined := joinFlowed(data, strings.EqualFold(params["delsp"], "yes"))
	if !hasSoundDiff(joined) && hasSoundDiff(data) {
		return data, false
	}
	return joined, true
}

func hasSoundDiff(text []byte) bool {
	start := diffStart(text)
	if start < 0 {
		return false
	}
	_, err := parseDiff(repairLineEnds(text[start:]))
	return err == nil
}

// joinFlowed drops the space that was put before a line that starts with one, and joins each line that
// ends in a space to the next.
func joinFlowed(data []byte, dropSpace bool) []byte {
	var joined []byte
	for line := range bytes.Lines(data) {
		text := bytes.TrimPrefix(bytes.TrimRight(line, "\r\n"), []byte(" "))
		// A lone space is an empty line of a diff's context.
		goesOn := bytes.HasSuffix(text, []byte(" ")) && string(text) != "-- " && string(text) != " "
		if goesOn && dropSpace {
			text = text[:len(text)-1]
		}
		joined = append(joined, text...)
		if !goesOn {
			joined = append(joined, '\n')
		}
	}
	return joined
}
