package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"kvet/bot/lab"
	"kvet/bot/report"
)

// TestMain puts this binary on PATH as kvet.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"kvet": main}) }

var reportOf = lab.JSON[report.Report]
