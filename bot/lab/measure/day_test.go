//go:build measure

package measure

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"kvet/bot"
	"kvet/bot/kbuild"
	"kvet/bot/lab"
	"kvet/bot/report"
	"kvet/config"
)

// Some header that nearly every source reads changes every day.
var coreHeaders = []string{"include/linux/sched.h", "include/linux/mm.h", "include/linux/fs.h"}

// A day is one run of the measurement.
type day struct {
	*history
	kvet, cache, kconfig string
	// stamp makes this run's changes differ from those of any other.
	stamp string

	units   []*kbuild.Unit
	bare    bareCompiler
	lottery *lottery
	faults  []*plantedFault
	// changed are the units whose sources get a harmless change, and harmless all commits of that kind.
	changed  []*kbuild.Unit
	harmless []dayCommit

	ratios, costs []string
}

// TestDay scans generated days of linux-next. docs/linux-next.md has the method.
func TestDay(t *testing.T) {
	seed := numberSetting(t, "SEED", 1)
	d := &day{
		history: newHistory(t),
		kvet:    pathSetting("KVET"),
		cache:   lab.Dir(t, "cache-day"),
		kconfig: setting("KCONFIG", "defconfig"),
		stamp:   setting("STAMP", fmt.Sprint(time.Now().Unix())),
	}
	fmt.Printf("SEED=%d STAMP=%s KCONFIG=%s\n", seed, d.stamp, d.kconfig)
	if d.kvet == "" {
		d.kvet = program
	}
	d.remember(t, "master")
	d.readKernel(t)
	d.lottery = newLottery(t, seed, d.units)
	d.drawChanges(numberSetting(t, "SOURCES", 150))
	d.addYesterday(t)
	d.remember(t, "yesterday")

	t.Run("speed", d.speed)
	t.Run("overhead", d.overhead)
	t.Run("faults", d.findFaults)
	t.Run("memory", d.memory)
	t.Run("full", d.full)
	fmt.Println("\n| Work | Against | Measured | Target |\n|---|---|--:|---|\n" + strings.Join(d.ratios, "\n"))
	fmt.Println("\n| Run | Changed files | Objects | Compilations | CPU | kvet's own | Clock | Peak memory |\n|---|--:|--:|--:|--:|--:|--:|--:|\n" +
		strings.Join(d.costs, "\n"))
}

func (d *day) run(t *testing.T, beside rival, args ...string) usage {
	t.Helper()
	argv := slices.Concat([]string{d.kvet}, args, []string{"--cache", d.cache, "--kconfig", d.kconfig})
	return measureCPU(t, lab.Command(d.Dir, argv...), beside)
}

func (d *day) remember(t *testing.T, revision string) {
	u := d.run(t, noRival, "warm", "--all", "--targets", "none", revision)
	t.Logf("%s%.0f s of CPU, of which kvet's own %.1f s; %d MB", u.Stdout, u.cpu, u.own, u.megabytes)
}

// readKernel asks Kbuild what the configuration builds.
func (d *day) readKernel(t *testing.T) {
	c := config.Default()
	c.Build.Cache = d.cache
	c.Build.Kconfig = []string{d.kconfig}
	rv, err := bot.NewReviewer(t.Context(), c, false)
	lab.Must(t, err)
	r, err := bot.OpenTree(t.Context(), c, d.Dir)
	lab.Must(t, err)
	defer r.Close()
	base, err := r.Resolve("master")
	lab.Must(t, err)
	builder, err := kbuild.Open(t.Context(), rv.Build, rv.Targets[0], base.Tree)
	lab.Must(t, err)
	defer builder.Close()
	k, err := builder.Kernel(t.Context(), base.Tree)
	lab.Must(t, err)
	d.units, err = k.Makefiles.AllUnits(t.Context())
	lab.Must(t, err)
	d.bare = newBareCompiler(t, k, rv.Build.Box.SourcePath(""))
}

// drawChanges takes that many sources which are built, and as many files which are not.
func (d *day) drawChanges(sources int) {
	for n, r := range recipes {
		fault, units := d.lottery.plant(n+1, r)
		d.faults = append(d.faults, fault)
		d.changed = append(d.changed, units...)
	}
	for len(d.changed) < sources {
		d.changed = append(d.changed, d.lottery.drawSource(func(*kbuild.Unit) bool { return true }))
	}
	files := slices.Concat(sourcesOf(d.changed), coreHeaders, d.lottery.drawUnbuilt(sources-len(coreHeaders)))
	d.harmless = d.changeAll(files)
}

func sourcesOf(units []*kbuild.Unit) []string {
	var sources []string
	for _, u := range units {
		sources = append(sources, u.Source)
	}
	return sources
}

func (d *day) changeAll(files []string) []dayCommit {
	var commits []dayCommit
	for _, file := range files {
		commits = append(commits, d.lottery.harmless(file, d.stamp))
	}
	return commits
}

// addYesterday puts in the sound code that some of the faults break.
func (d *day) addYesterday(t *testing.T) {
	var commits []dayCommit
	for _, p := range d.faults {
		for _, step := range p.yesterday {
			commits = append(commits, dayCommit{subject: "Prepare for " + p.name, edit: p.edit(step)})
		}
	}
	d.addDay(t, "master", "yesterday", commits)
}

// scan adds a row to the table of costs.
func (d *day) scan(t *testing.T, what string, args ...string) (usage, *report.Report) {
	t.Helper()
	return d.scanBeside(t, noRival, what, args...)
}

func (d *day) scanBeside(t *testing.T, beside rival, what string, args ...string) (usage, *report.Report) {
	t.Helper()
	u := d.run(t, beside, append([]string{"scan", "--targets", "none", "--format", "json"}, args...)...)
	r := reportOf(t, u.Outcome)
	d.costs = append(d.costs, fmt.Sprintf("| %s | %d | %d | %d | %.1f s | %.1f s | %.0f s | %d MB |",
		what, r.Scan.Files, r.Objects, r.Compiled, u.cpu, u.own, u.clock, u.megabytes))
	t.Log(d.costs[len(d.costs)-1])
	lab.Equal(t, what+": files left for later", r.Scan.Waiting, 0)
	return u, r
}

// ratio adds a row to the table of targets.
func (d *day) ratio(t *testing.T, work, against, measured, target string, met bool) {
	t.Helper()
	d.ratios = append(d.ratios, fmt.Sprintf("| %s | %s | %s | %s, %s |", work, against, measured, target, verdict(met)))
	if !met {
		t.Errorf("%s: %s, and the target is %s", work, measured, target)
	}
}

func expectChecked(t *testing.T, r *report.Report, sources []string) {
	t.Helper()
	for _, u := range r.Unchecked {
		if slices.Contains(sources, u.File) {
			t.Errorf("%s is unchecked: %s", u.File, u.Reason)
		}
	}
}

// speed takes the day without its faults. Those are far more than a real day of this size has.
func (d *day) speed(t *testing.T) {
	d.addDay(t, "yesterday", "sound", d.harmless)
	first, r := d.scanAfresh(t, noRival, "The day", "yesterday..sound")
	again, repeated := d.scan(t, "The same day again", "yesterday..sound")
	lab.Equal(t, "what is unchecked the second time", repeated.Unchecked, r.Unchecked)

	own := 100 * first.own / first.cpu
	d.ratio(t, "kvet's own CPU time", "The whole scan's", fmt.Sprintf("%.1f%%", own), "under 5%", own < 5)
	share := 100 * again.cpu / first.cpu
	d.ratio(t, "The same day again", "The first time", fmt.Sprintf("%.1f%%", share), "under 2%", share < 2)
}

// overhead takes a day that has no users of headers to compile. Its only headers are the core ones, which the
// changed sources read. A shared machine's speed can change by half within a minute, so both sides run at once.
func (d *day) overhead(t *testing.T) {
	var files []string
	for _, c := range d.harmless {
		if !kbuild.IsHeader(c.edit.File) || slices.Contains(coreHeaders, c.edit.File) {
			files = append(files, c.edit.File)
		}
	}
	d.addDay(t, "yesterday", "sources", d.changeAll(files))
	bare := d.bare.start(t, d.Repo, "sources", d.changed)
	scan, _ := d.scanAfresh(t, bare, "A day without the other headers", "yesterday..sources")
	d.costs = append(d.costs, fmt.Sprintf("| The bare compiler, beside it | | %d | %[1]d | %.1f s | | | |", len(d.changed), bare()))

	times := scan.cpu / bare()
	d.ratio(t, "A day, with yesterday remembered", "The bare compiler on the changed sources, once",
		fmt.Sprintf("%.2f times", times), "1.2 times at most", times <= 1.2)
}

// scanAfresh takes a day without faults, whose changed sources no scan has seen.
func (d *day) scanAfresh(t *testing.T, beside rival, what, revisions string) (usage, *report.Report) {
	t.Helper()
	u, r := d.scanBeside(t, beside, what, revisions)
	judgeFindings(t, r, nil, nil)
	expectChecked(t, r, sourcesOf(d.changed))
	if r.Compiled < len(d.changed) {
		t.Fatalf("only %d objects were compiled, so the times say nothing; is STAMP that of an earlier run?", r.Compiled)
	}
	return u, r
}

// findFaults has each fault at a random place among the harmless commits of its branch.
func (d *day) findFaults(t *testing.T) {
	commits := slices.Clone(d.harmless)
	for _, p := range d.faults {
		commits = append(commits, p.commits...)
	}
	shuffle(d.lottery.random, commits)
	hashes := d.addDay(t, "yesterday", "faulty", commits)
	_, r := d.scan(t, "The day with its faults, afterwards", "yesterday..faulty")
	right := judgeFindings(t, r, d.faults, hashes)
	d.ratio(t, "Faults found and blamed", "Those planted", fmt.Sprint(right, " of ", len(d.faults)), "all", right == len(d.faults))
}

const mostMegabytes = 1000

// memory takes a day of ten times the size. Half of its files are built, as in the first.
func (d *day) memory(t *testing.T) {
	more := max(0, numberSetting(t, "MANY", 10*len(d.harmless))-len(d.harmless))
	var sources []string
	for range more / 2 {
		sources = append(sources, d.lottery.drawSource(func(*kbuild.Unit) bool { return true }).Source)
	}
	files := slices.Concat(sources, d.lottery.drawUnbuilt(more-len(sources)))
	d.addDay(t, "yesterday", "large", slices.Concat(d.harmless, d.changeAll(files)))
	u, r := d.scan(t, "The day with many more files, afterwards", "yesterday..large")
	judgeFindings(t, r, nil, nil)
	expectChecked(t, r, slices.Concat(sourcesOf(d.changed), sources))
	d.ratio(t, fmt.Sprintf("Peak memory at %d files", r.Scan.Files), "", fmt.Sprint(u.megabytes, " MB"), "under 1 GB", u.megabytes < mostMegabytes)
}

// full has every object in one scan. Its day changes the sources that have generated inputs, and has one fault.
// It spares cpufeatures.h, from which a source is generated too, as that would have the whole kernel compiled again.
func (d *day) full(t *testing.T) {
	var sources []string
	for _, u := range d.units {
		if u.Generated() && kbuild.IsCode(u.Source) && !kbuild.IsHeader(u.Source) && !slices.Contains(sources, u.Source) {
			sources = append(sources, u.Source)
		}
	}
	t.Log("with generated inputs: ", sources)
	var commits []dayCommit
	for _, source := range sources {
		commits = append(commits, d.lottery.commit("Change "+source, lab.Append(source, "\n#define DAY_"+d.stamp+" 1\n")))
	}
	fault := d.faults[slices.IndexFunc(d.faults, func(p *plantedFault) bool { return p.rule == "link" && p.yesterday == nil })]
	hashes := d.addDay(t, "master", "generated", append(commits, fault.commits...))
	u, r := d.scan(t, "`--full`", "--full", "master..generated")
	judgeFindings(t, r, []*plantedFault{fault}, hashes)
	expectChecked(t, r, sources)
	lab.Equal(t, "objects that compiled", r.Objects, len(d.units))
	d.ratio(t, fmt.Sprintf("Peak memory at %d objects", r.Objects), "", fmt.Sprint(u.megabytes, " MB"), "under 1 GB", u.megabytes < mostMegabytes)
}
