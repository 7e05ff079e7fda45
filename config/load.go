package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Load reads and validates a file.
func Load(name string) (*Config, error) {
	data, err := readText(name)
	if err != nil {
		return nil, err
	}
	c, err := decode(data)
	if err != nil {
		return nil, explain(name, data, err)
	}
	dir, err := filepath.Abs(filepath.Dir(name))
	if err != nil {
		return nil, err
	}
	c.complete(dir)
	if err := c.Validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return c, nil
}

// decode takes "tree" either as a list of tables, or as another name for "clone".
func decode(data []byte) (*Config, error) {
	var probe struct{ Tree any }
	if err := toml.Unmarshal(data, &probe); err != nil {
		if bytes.Contains(data, []byte("[[tree]]")) && strings.Contains(err.Error(), "tree") {
			return nil, fmt.Errorf(`%w; beside [[tree]], write "clone =" in place of "tree ="`, err)
		}
		return nil, err
	}
	decoder := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields()
	if _, isPath := probe.Tree.(string); isPath {
		file := struct {
			Config
			Tree string `toml:"tree"`
		}{Config: *Default()}
		if err := decoder.Decode(&file); err != nil {
			return nil, err
		}
		if file.Clone != "" {
			return nil, errors.New("tree and clone are the same key; give only one")
		}
		file.Clone = file.Tree
		return &file.Config, nil
	}
	file := struct {
		Config
		Tree []Tree `toml:"tree"`
	}{Config: *Default()}
	err := decoder.Decode(&file)
	file.Trees = file.Tree
	return &file.Config, err
}

func readText(name string) ([]byte, error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}
