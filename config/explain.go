package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// explain says where in the file a mistake is, and what it is. It quotes no value, which might be a secret.
func explain(name string, data []byte, err error) error {
	var unknown *toml.StrictMissingError
	var malformed *toml.DecodeError
	switch {
	case errors.As(err, &unknown):
		var errs []error
		for _, e := range unknown.Errors {
			line, _ := e.Position()
			errs = append(errs, fmt.Errorf("%s:%d: unknown key %q", name, line, strings.Join(e.Key(), ".")))
		}
		return errors.Join(errs...)
	case errors.As(err, &malformed):
		line, column := malformed.Position()
		lines := strings.Split(string(data), "\n")
		text := lines[min(max(line, 1), len(lines))-1]
		return fmt.Errorf("%s:%d: %s", name, line, inPlainWords(strings.TrimPrefix(err.Error(), "toml: "), text, column))
	}
	return fmt.Errorf("%s: %w", name, err)
}

var (
	wrongType = regexp.MustCompile(`^cannot decode TOML \w+ into struct field .* of type (\S+)$`)
	// lookalikes come with text that is pasted from a web page or a word processor.
	lookalikes = map[rune]string{
		'\u00a0': "a no-break space", '“': "a curly quote", '”': "a curly quote", '‘': "a curly quote", '’': "a curly quote",
	}
)

// inPlainWords rewords what the decoder says in Go's terms, or of a character's first byte.
func inPlainWords(message, line string, column int) string {
	if m := wrongType.FindStringSubmatch(message); m != nil {
		key, _, isValue := strings.Cut(line, "=")
		if isValue && m[1] == "[]config.Tree" {
			return `write "clone =" in place of "tree =", as "tree" is only for [[tree]] tables`
		}
		if isValue {
			return strings.TrimSpace(key) + " must be " + describeType(m[1])
		}
	}
	rest := []rune(line[min(max(column-1, 0), len(line)):])
	if len(rest) > 0 && lookalikes[rest[0]] != "" {
		return fmt.Sprintf("column %d has %s; type a plain one", column, lookalikes[rest[0]])
	}
	return message
}

func describeType(goType string) string {
	switch {
	case goType == "bool":
		return "true or false, without quotes"
	case strings.HasPrefix(goType, "int"):
		return "a whole number, without quotes"
	case strings.HasPrefix(goType, "[]"):
		return "a list in square brackets"
	case goType == "string" || goType == "config.Word":
		return "text in quotes"
	}
	return "a table"
}
