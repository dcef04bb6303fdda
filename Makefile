# `make run` and `make test` install what is missing, and say so first. See docs/setup.md.

SUITE ?= suites/quick.yaml

.PHONY: run test test-engines bench bench-checker bench-cost bench-hooks bench-jobs bench-reports dist lint build compiler engine stop-engine
.NOTPARALLEL:

run: engine build
	cargo run --locked --release --quiet --bin shakedown -- run $(SUITE)

# The public histories are not in this repository. If SHAKEDOWN_HISTORIES is set, they must be there.
HISTORIES = $(or $(SHAKEDOWN_HISTORIES),$(wildcard ../shared/histories))
SKIP = $(if $(HISTORIES),,--skip public_histories::)
TEST = cargo test --locked --workspace --no-fail-fast --

# The ignored tests get one thread, so that one cluster runs at a time.
test: engine compiler
	@scripts/install chromium docker-compose
	$(if $(HISTORIES),,@echo "Skipping the tests of public histories: SHAKEDOWN_HISTORIES is not set.")
	$(TEST) $(SKIP)
	$(TEST) $(SKIP) --ignored --test-threads 1

test-engines: engine compiler
	scripts/engines/test $(ENGINES)

bench: bench-checker bench-cost bench-hooks bench-jobs bench-reports

bench-checker: compiler
	scripts/bench-checker

bench-cost: engine compiler
	cargo run --locked --release --example cost

bench-hooks: engine build
	scripts/bench-hooks

bench-jobs: engine build
	scripts/bench-jobs

bench-reports: build
	scripts/bench-reports

dist:
	@scripts/dist

lint: compiler
	scripts/lint

build: compiler
	cargo build --locked --release --bin shakedown

compiler:
	@scripts/install gcc g++ make perl

engine:
	@scripts/engine ensure

stop-engine:
	@scripts/engine stop
