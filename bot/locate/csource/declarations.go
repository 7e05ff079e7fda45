package csource

import (
	"slices"
	"strings"
)

// defines reports whether a declaration has a body or a value that the compiler keeps even if it is unused.
func defines(tokens []string) bool {
	end := slices.IndexFunc(tokens, func(t string) bool { return t == "{" || t == "=" })
	if end < 1 {
		return false
	}
	head := tokens[:end]
	if slices.Contains(head, "__used") {
		return true
	}
	droppable := slices.ContainsFunc(head, func(t string) bool { return t == "static" || t == "typedef" || strings.Contains(t, "inline") })
	isType := tokens[end] == "{" && head[end-1] != ")"
	return !droppable && !isType
}

var keywords = func() map[string]bool {
	set := map[string]bool{}
	for w := range strings.FieldsSeq(`void char short int long unsigned signed bool struct union enum const static extern inline
		typedef typeof sizeof u8 u16 u32 u64 __attribute__ __aligned __section __packed __printf __scanf __acquires __releases
		__must_hold __cond_acquires __alloc_size __realloc_size __read_mostly __randomize_layout __initdata __init __ro_after_init`) {
		set[w] = true
	}
	return set
}()

func isName(token string) bool { return wordByte[token[0]] && token[0] > '9' && !keywords[token] }

// arguments returns those of a macro's first two arguments that are a single word: one names what it defines.
func arguments(tokens []string) []string {
	var names []string
	commas := 0
	for n := slices.Index(tokens, "(") + 1; n+1 < len(tokens) && commas < 2; n++ {
		if tokens[n] == "," {
			commas++
		} else if next := tokens[n+1]; isName(tokens[n]) && (next == "," || next == ")") {
			names = append(names, tokens[n])
		}
	}
	return names
}

// declared returns the names that a declaration gives to the whole file.
func declared(tokens []string) []string {
	var names []string
	depth := 0
	// The depths at which the list of an enum is open, and a declaration with "extern".
	const none = -1
	enumAt, externAt := none, none
	for n, t := range tokens[:len(tokens)-1] {
		before := ""
		if n > 0 {
			before = tokens[n-1]
		}
		next := tokens[n+1]
		endsName := len(next) == 1 && strings.Contains("([=;,{", next)
		switch {
		case t == "(" || t == "{" || t == "[":
			depth++
			if t == "{" && slices.Contains(tokens[max(0, n-2):n], "enum") {
				enumAt = depth
			}
		case t == ")" || t == "}" || t == "]":
			if depth == enumAt {
				enumAt = none
			}
			depth--
		case t == "extern":
			externAt = depth
		case t == ";":
			externAt = none
		case !isName(t):
		case endsName && (depth == 0 || depth == externAt):
			names = append(names, t)
		case depth == 1 && n > 1 && tokens[n-2] == "(" && before == "*" && next == ")": // a pointer to a function
			names = append(names, t)
		case depth == enumAt && (before == "{" || before == ","):
			names = append(names, t)
		case next == "{" && slices.Contains([]string{"struct", "union", "enum"}, before): // a type within a type
			names = append(names, t)
		}
	}
	return names
}
