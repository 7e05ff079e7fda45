package report

import (
	"cmp"
	"slices"

	"kvet/bot/compare/evidence"
	"kvet/bot/kbuild"
	"kvet/bot/locate"
	"kvet/rules"
)

// A Report is the outcome of a review that could be done.
type Report struct {
	Base    Base    `json:"base"`
	Title   string  `json:"title"`
	Patches []Patch `json:"patches,omitempty"`
	// Arch, Config and Compiler are empty if nothing had to be built.
	Arch     string `json:"arch,omitempty"`
	Config   string `json:"config,omitempty"`
	Compiler string `json:"compiler,omitempty"`
	// Further are the targets that were built besides, each for a part of the change.
	Further []FurtherTarget `json:"further_targets,omitempty"`
	// Unapplied are the user's Kconfig settings that did not take.
	Unapplied []string `json:"config_unapplied,omitempty"`
	// Arguments are the flags that make kvet check build the same way.
	Arguments []string `json:"arguments,omitempty"`
	// Objects counts those that were checked, and Compiled the compilations that the cache did not spare.
	Objects  int             `json:"objects"`
	Compiled int             `json:"compiled"`
	Findings []rules.Finding `json:"findings"`
	// Unchecked is derived from Evidence, which has the state of every changed line.
	Unchecked []evidence.Unchecked `json:"unchecked"`
	Evidence  []evidence.Record    `json:"evidence"`
	// Sampled are the changed headers of which not every includer was compiled.
	Sampled []locate.Sample `json:"sampled,omitempty"`
	// Checks are those beside the build that ran, or that were called for and could not.
	Checks []Check `json:"checks,omitempty"`
	// Uncommitted are the changed files of the work tree, if a check of HEAD left them out.
	Uncommitted []string `json:"uncommitted,omitempty"`
	// DotConfig is the last .config that was built. Log has the commands for the objects, and their errors.
	DotConfig string `json:"-"`
	Log       string `json:"-"`
	// Next says how the series fared on linux-next, if it was tried there.
	Next string `json:"next,omitempty"`

	// Screened means that the bot has taken out what is private, and with it all that says how much was checked.
	Screened bool `json:"screened,omitempty"`

	// A scan has these in place of patches.
	Scan  *Scan           `json:"scan,omitempty"`
	Fixed []rules.Finding `json:"fixed,omitzero"`
}

// Folded returns the report as programs get it.
func (r *Report) Folded() *Report {
	folded := *r
	folded.Findings = Folded(r.Findings)
	folded.Fixed = Folded(r.Fixed)
	return &folded
}

// Target names what was built for, in a few words.
func (r *Report) Target() string {
	// Reports that were stored without an architecture are from when there was only one.
	return cmp.Or(r.Arch, kbuild.DefaultArch.Name) + " " + r.Config
}

// Targets names all that were built, as --targets would. The default one comes first.
func (r *Report) Targets() []string {
	var names []string
	if r.Config != "" {
		names = append(names, cmp.Or(r.Arch, kbuild.DefaultArch.Name))
	}
	for _, t := range r.Further {
		names = append(names, t.Variant)
	}
	return names
}

// A Check is one beside the build, such as sparse.
type Check struct {
	Name string `json:"name"`
	// Missing says why it did not run, and what to install.
	Missing string `json:"missing,omitempty"`
}

// A FurtherTarget is one that was built after the default one.
type FurtherTarget struct {
	// Variant is how --targets names it, and Name how the evidence does.
	Variant  string `json:"variant"`
	Name     string `json:"name"`
	Compiler string `json:"compiler"`
	// Objects is its share of the report's.
	Objects int `json:"objects"`
	// Why says what it was built for.
	Why []string `json:"why,omitempty"`
}

// UncheckedIn returns what no verdict covers of one patch.
func (r *Report) UncheckedIn(patch int) []evidence.Unchecked {
	return slices.DeleteFunc(slices.Clone(r.Unchecked), func(u evidence.Unchecked) bool {
		return len(u.Patches) > 0 && !slices.Contains(u.Patches, patch)
	})
}

// A Scan says what lay between two trees, and what it took to cover that.
type Scan struct {
	Head    string `json:"head"`
	Commits int    `json:"commits"`
	// Files counts the changed files that are not documentation, and Covered those that were fully checked.
	Files   int `json:"files"`
	Covered int `json:"covered"`
	// Budget is 0 if none was set.
	Budget int `json:"budget"`
	// Full means that every object was built.
	Full bool `json:"full,omitempty"`
	// Backlog is what this scan and earlier ones have left, and Waiting counts its files.
	Backlog Backlog `json:"-"`
	Waiting int     `json:"backlog,omitempty"`
	// Dropped counts the files that have left the backlog unchecked. The report lists them.
	Dropped int `json:"dropped,omitempty"`
	// Withdrawn are the IDs of earlier findings about commits that the tree has since dropped or mended.
	Withdrawn    []string `json:"withdrawn,omitempty"`
	GitSeconds   float64  `json:"git_seconds"`
	BlameSeconds float64  `json:"blame_seconds"`
}

// Base is the commit that the patches were applied to.
type Base struct {
	Commit  string `json:"commit"`
	Subject string `json:"subject"`
	Why     string `json:"why"`
	// Dependencies are the Message-IDs of other patches that were applied first, as the series builds on them.
	Dependencies []string `json:"dependencies,omitempty"`
}

// A Patch is one step of what was reviewed.
type Patch struct {
	Number    int    `json:"number"`
	Of        int    `json:"of,omitempty"` // the length of its series, if it was checked without the rest
	Subject   string `json:"subject"`
	MessageID string `json:"message_id,omitempty"`
	Commit    string `json:"commit,omitempty"` // only of a commit in the repository
}

// Worst returns Error or Warning, or "" for a report that has neither.
func (r *Report) Worst() rules.Severity {
	for _, severity := range []rules.Severity{rules.Error, rules.Warning} {
		if r.Count(severity) > 0 {
			return severity
		}
	}
	return ""
}

// Count returns the number of findings with that severity.
func (r *Report) Count(severity rules.Severity) int {
	n := 0
	for _, f := range r.Findings {
		if f.Severity == severity {
			n++
		}
	}
	return n
}
