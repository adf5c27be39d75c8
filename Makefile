# Works with the make that macOS ships, and needs only Go unless a target says otherwise.

BINARY := bin/tilt-prepare
MAIN := ./hack/tools/tilt-prepare
MODULE := github.com/tilt-prepare/tilt-prepare
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
CORPUS ?= ../shared/corpus
MIN_COVERAGE := 75
COVERED = $(shell go list ./... | grep -v -e /test/ -e /testutil/ | paste -sd, -)
TESTED = $(shell go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./...)
# How many end-to-end tests run at once.
PARALLEL ?= 4
PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
# Folders are listed too, so that a deleted file counts as a change.
SOURCES := go.mod go.sum prepare.go tiltfile.go $(shell find hack/tools/tilt-prepare finding internal plan provider settings ! -name '*_test.go' ! -path '*/testdata*')

export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: help build install example test race lint generate tools e2e e2e-pod e2e-kind corpus demo bench fuzz dist clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-10s %s\n", $$1, $$2}' Makefile

build: $(BINARY) ## Build bin/tilt-prepare

$(BINARY): $(SOURCES)
	CGO_ENABLED=0 go build -o $@ $(MAIN)
	@touch $@

install: ## Install tilt-prepare into GOBIN
	CGO_ENABLED=0 go install $(MAIN)

example: build ## Prepare the example providers, and print the table
	$(BINARY) --tilt-settings-file tilt-settings.example.yaml

test: ## Run the tests that need no cluster, and fail unless they cover MIN_COVERAGE percent of the statements
	@mkdir -p bin
	@# Each package's own share of the coverage says nothing, and names all the others.
	@{ CGO_ENABLED=0 go test -p=4 -coverprofile=bin/cover.out -coverpkg=$(COVERED) $(TESTED); echo $$? >bin/test.status; } | \
		sed 's/coverage: .*//'; exit $$(cat bin/test.status)
	@go tool cover -func=bin/cover.out | awk 'END {print "Coverage:", $$3; exit $$3 + 0 < $(MIN_COVERAGE)}'

race: ## Run the same tests with the race detector (needs a C compiler)
	GORACE=atexit_sleep_ms=0 CGO_ENABLED=1 go test -vet=off -timeout=20m -race ./...

lint: ## Run gofmt, go vet and golangci-lint (needs golangci-lint)
	@unformatted=$$(gofmt -l $$(git ls-files --cached --others --exclude-standard '*.go')); test -z "$$unformatted" || { echo "Run gofmt on: $$unformatted"; exit 1; }
	CGO_ENABLED=0 go vet -tags e2e,pod,kind,corpus,bench ./...
	CGO_ENABLED=0 golangci-lint run ./...
	cd test/node && CGO_ENABLED=0 go vet ./... && CGO_ENABLED=0 golangci-lint run ./...
	cd test/capi && CGO_ENABLED=0 go vet ./... && CGO_ENABLED=0 golangci-lint run ./...
	cd examples && CGO_ENABLED=0 go vet ./... && CGO_ENABLED=0 golangci-lint run ./...
	cd examples/infrastructure-folder && CGO_ENABLED=0 go vet ./... && CGO_ENABLED=0 golangci-lint run ./...

generate: ## Write the JSON Schemas and the reference tables from the Go types and the commands
	CGO_ENABLED=0 go test ./internal/testutil/reference -run InStep -update
	CGO_ENABLED=0 go test ./internal/cli -run TheReference -update

tools: ## Install Tilt, Delve and the other test tools into .tools (needs micromamba)
	micromamba create --yes --quiet --prefix $(CURDIR)/.tools --channel conda-forge \
		tilt=0.36 delve=1.26 kubernetes-client kubernetes-helm kustomize=5.8 golangci-lint=2.12

e2e: build ## Test with the real Tilt, Delve and API server (needs the tools)
	CGO_ENABLED=0 go test -tags e2e -count=1 -timeout=80m -parallel=$(PARALLEL) -v ./test/e2e $(TESTFLAGS)

e2e-pod: build ## Test pods on a stand-in node (needs the tools, Linux, root or sudo, podman, busybox-static, iproute2)
	CGO_ENABLED=0 go test -tags pod -count=1 -timeout=40m -v ./test/pod $(TESTFLAGS)

e2e-kind: build ## Test pods on a kind cluster (needs the tools, and docker or podman)
	CGO_ENABLED=0 go test -tags kind -count=1 -timeout=40m -v ./test/kind $(TESTFLAGS)

corpus: ## Test on the public providers in CORPUS (needs kustomize)
	CORPUS=$(abspath $(CORPUS)) CGO_ENABLED=0 go test -tags corpus -count=1 ./test/corpus $(TESTFLAGS)

demo: build ## Run the examples on an embedded cluster (needs Tilt)
	$(BINARY) up --cluster embedded --tilt-settings-file tilt-settings.example.yaml -- $(TILTFLAGS)

bench: build ## Measure against kustomize's CLI and go build (needs GNU time, and all that e2e-pod does)
	CORPUS=$(abspath $(CORPUS)) CGO_ENABLED=0 go test -tags bench -run='^$$' -bench=. -benchtime=1x -timeout=90m ./test/bench $(TESTFLAGS)
	CGO_ENABLED=0 go test -tags pod -run='^$$' -bench=. -benchtime=1x -timeout=30m ./test/pod $(TESTFLAGS)

FUZZTIME ?= 1m
fuzz: ## Fuzz the reader, substitution and the schema shortcut for FUZZTIME each
	go test ./settings -run='^$$' -fuzz=FuzzReader -fuzztime=$(FUZZTIME) -fuzzminimizetime=20x
	go test ./internal/manifest/subst -run='^$$' -fuzz=FuzzText -fuzztime=$(FUZZTIME) -fuzzminimizetime=20x
	go test ./internal/manifest/subst -run='^$$' -fuzz=FuzzValuesStayText -fuzztime=$(FUZZTIME) -fuzzminimizetime=20x
	go test ./internal/prepare/kustomize -run='^$$' -fuzz=FuzzShortcut -fuzztime=$(FUZZTIME) -fuzzminimizetime=20x

dist: ## Write release archives and their checksums into dist
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		name=tilt-prepare-$(VERSION)-$$platform; mkdir -p dist/$$name; \
		CGO_ENABLED=0 GOOS=$${platform%-*} GOARCH=$${platform#*-} go build -trimpath \
			-ldflags '-s -w -X $(MODULE)/internal/cli.releaseVersion=$(VERSION)' -o dist/$$name/tilt-prepare $(MAIN); \
		cp -R LICENSE README.md CHANGELOG.md docs schemas dist/$$name; \
		tar -C dist -czf dist/$$name.tar.gz $$name; rm -r dist/$$name; \
	done
	cd dist && { sha256sum *.tar.gz 2>/dev/null || shasum -a 256 *.tar.gz; } >checksums.txt

clean: ## Remove what was built
	rm -rf bin dist
