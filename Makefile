.DEFAULT_GOAL := help
.PHONY: help build test test-race test-quick lint lint-pages compat generate bench soak dist

LINT_VERSION := v2.12.2
BENCH := .

help: ## Print this help
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-10s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/flashsale
	CGO_ENABLED=0 go build -o bin/flashsale ./cmd/flashsale

# The race detector needs a C compiler. test/rig/binary.go has the same flags, and says why.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race -gcflags=modernc.org/...=-d=checkptr=0 -gcflags=modernc.org/sqlite/lib=-race=false)
# All tests under it take over twenty minutes, so make test uses it only for the code that every purchase passes through.
RACED := ./actors ./actors/lists ./actors/runtime ./actors/scheduler ./events/follow ./events/internal/... ./events/sqlite \
	./gateway ./gateway/auth ./gateway/eventloop ./internal/background ./internal/cache ./internal/wait ./internal/workers
# These start first, so that the others fill the time that they spend waiting.
LONGEST := ./test/e2e ./test/planted ./test/chaos ./actors/cluster
TEST := go tool gotestsum --format pkgname -- -vet off -count 1

test: ## Run every test, and name those that were skipped for want of a server
	$(TEST) -timeout 20m -p 3 $(LONGEST) $(filter-out $(shell go list $(RACED)),$(shell go list ./...))
	$(TEST) -timeout 10m $(RACE) $(RACED)

test-race: ## Run every test under the race detector
	$(TEST) -timeout 40m $(RACE) ./...

test-quick: ## Run the tests that need no server and no long run, in under two minutes
	go tool gotestsum --format pkgname --hide-summary skipped -- -short -p 4 -count 1 -timeout 5m ./...

# The linter's cache holds paths, so one that is shared with another checkout reports findings that are suppressed here.
lint: bin/golangci-lint-$(LINT_VERSION) lint-pages ## Run golangci-lint, which includes go vet, and lint-pages
	GOLANGCI_LINT_CACHE=$(CURDIR)/bin/lint-cache $< run ./...

lint-pages: node_modules/.package-lock.json ## Lint and type-check the pages' scripts and the Stripe example (needs Node.js)
	npm run --silent lint

node_modules/.package-lock.json: package.json package-lock.json
	npm ci --no-audit --no-fund

bin/golangci-lint-$(LINT_VERSION):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv bin/golangci-lint $@

compat: ## Check the OpenAPI file against the latest release
	scripts/compat

generate: ## Regenerate the code for the messages (needs protoc)
	scripts/generate

bench: ## Measure against Redis and Postgres (needs wrk and both servers); see docs/maintainers/benchmarks.md
	go test ./test/bench -run none -bench "$(BENCH)" -benchtime 1x -timeout 4h $(ARGS)

soak: test-race ## Run the simulator, the chaos runs, the power cuts and the fuzzers at length (about four hours)
	go test -count 1 -timeout 30m ./test/planted -all
	go test -count 1 -timeout 3h -v ./test/sim -run TestPromises -seeds 1000000
	go test -count 1 -timeout 30m -v ./test/sim -run TestPromises -seeds 100000 -tags smallbounds
	go test -count 1 -timeout 3h -v ./test/chaos -run TestChaos -faults 1000 -parallel 5
	go test -count 1 -timeout 15m -v ./test/chaos -run TestUnknownSaleIDs -unknown-sales 1000000
	go test -count 1 -v ./test/e2e -run TestNoChangeThatRaces -races 10000
	go test -count 1 -timeout 30m -v ./test/powercut -purchases 10000 -cuts 500
	go test ./actors/cluster -run none -bench Recovery -benchtime 1x
	scripts/fuzz

dist: ## Build archives for Linux, macOS and Windows into dist/
	scripts/dist
