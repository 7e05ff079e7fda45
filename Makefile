VERSION ?= 0.1.$(shell git rev-list --count HEAD 2>/dev/null || echo 0)
LINT_VERSION := 2.15.0
LINT := $(shell go env GOPATH)/bin/golangci-lint
MEASURE := go test -tags measure -count=1 -timeout 0 -v

.PHONY: kvet deps refresh-kernel demo test lint fuzz dist bench mutations changes kernels faults load pages day image recipients coverage

kvet:
	CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X kvet/bot.version=$(VERSION)' -o kvet ./cmd/kvet

deps:
	@.ci/install build
	@testdata/kernel.sh --fetch

# The newest kernel that Debian has is fetched once. This looks for a newer one.
refresh-kernel:
	@testdata/kernel.sh --refresh
	@testdata/kernel.sh

# The sample series has errors, so exit status 1 is success.
demo: deps
	@$(MAKE) -s kvet & tree=$$(testdata/kernel.sh) && wait $$! && \
	{ ./kvet check -C "$$tree" --cache "$$tree/../cache" --format mail testdata/demo; [ $$? = 1 ]; }

test:
	@.ci/install test
	@testdata/kernel.sh --fetch
	@testdata/kernel.sh >/dev/null
	go test -timeout 20m ./...

lint:
	@$(LINT) version 2>/dev/null | grep -q ' $(LINT_VERSION) ' || go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "not formatted: $$unformatted"; exit 1; }
	go vet -tags measure ./...
	$(LINT) run

# Left alone, shrinking one object file or pack takes a target's whole time.
FUZZTIME ?= 30s
fuzz:
	@for package in $$(go list ./...); do for target in $$(go test -list '^Fuzz' $$package | grep ^Fuzz); do \
		go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x $$package || exit; done; done

DIST ?= dist
dist:
	.ci/dist $(VERSION) $(DIST)

# Measurements, each described in docs/. None is part of "make test".
# "make kernels VERSIONS=7.3" chooses among the kernels that testdata/kernel.sh --list prints.
# For kernels and mutations, ARCHES=x86 or ARCHES=arm64 runs one part alone. mutations also has ARCHES=configs.
bench: MEASUREMENT = TestBench
mutations: MEASUREMENT = Test(Method.*|Mutations.*)
changes: MEASUREMENT = TestChanges
kernels: MEASUREMENT = TestWholeKernels.*
load: MEASUREMENT = TestLoad
pages: MEASUREMENT = TestPageCosts
day: MEASUREMENT = TestDay
image: MEASUREMENT = TestImage
recipients: MEASUREMENT = TestRecipients
coverage: MEASUREMENT = TestCoverage
bench mutations changes kernels load pages day image recipients coverage:
	@.ci/install $@
	@testdata/kernel.sh --fetch
	$(MEASURE) ./bot/lab/measure -run '^$(MEASUREMENT)$$'

# A longer run of a test that "make test" has too.
faults:
	@.ci/install $@
	@testdata/kernel.sh --fetch
	$(MEASURE) ./cmd/kvet -run '^TestFaults$$' -faults.kills 200 -faults.seed $(or $(SEED),1)
