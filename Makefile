# Every target installs what it lacks. See docs/testing.md and docs/benchmarks.md.

# --workspace everywhere keeps one feature set, so that the targets share their builds.
CARGO = . scripts/env.sh && cargo

export ROWBACK_SERVERS ?= mysql84 mysql57 mysql80 mysql96 mariadb
# Tests often wait for a server or a timer.
export RUST_TEST_THREADS ?= $(shell echo $$(($$(getconf _NPROCESSORS_ONLN) * 2)))

.PHONY: demo test soak simulate ordeal agree lint fuzz release dist reference bench

demo:
	@scripts/install.sh build
	@$(CARGO) build --workspace --bin rowback && "$$CARGO_TARGET_DIR/debug/rowback" demo

# make test ONLY=refusals
test:
	@scripts/install.sh build test
	$(CARGO) test --workspace --no-fail-fast -- $(ONLY)

# make soak STATEMENTS=20000 SEED=500
STATEMENTS = 100000
SEED = 0
soak: release
	@scripts/install.sh test
	. scripts/env.sh && ROWBACK_PROGRAM="$$CARGO_TARGET_DIR/release/rowback" \
		ROWBACK_STATEMENTS=$(STATEMENTS) ROWBACK_SEED=$(SEED) cargo test --workspace --test e2e soak::

# make simulate SEEDS=100..500
SEEDS = 0..10000
simulate:
	@scripts/install.sh build
	ROWBACK_SEEDS=$(SEEDS); export ROWBACK_SEEDS; $(CARGO) test --workspace --lib simulation

# make ordeal KILLS=50
KILLS = 200
ordeal: release
	@scripts/install.sh test
	. scripts/env.sh && ROWBACK_PROGRAM="$$CARGO_TARGET_DIR/release/rowback" \
		ROWBACK_KILLS=$(KILLS) cargo test --workspace --test e2e kills_restarts

# make agree SEED=7
agree: release
	@scripts/install.sh test
	. scripts/env.sh && export ROWBACK_PROGRAM="$$CARGO_TARGET_DIR/release/rowback" ROWBACK_SEED=$(SEED) && \
		ROWBACK_QUERIES=45000 cargo test --workspace --test e2e random_expressions && \
		ROWBACK_QUERIES=5000 cargo test --workspace --test e2e random_queries && \
		ROWBACK_PASSES=100 cargo test --workspace --test e2e no_false_alarm

lint:
	@scripts/install.sh build lint
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --all-targets -- -D warnings
	shellcheck --external-sources scripts/*.sh deploy/debian/postinst deploy/debian/prerm fuzz/run.sh .ci/run
	flake8 --max-line-length=120 formats/src/collator/tables tests/python
	mypy --strict --cache-dir=/dev/null formats/src/collator/tables
	. scripts/env.sh && "$$ROWBACK_DEV/hadolint/bin/hadolint" Dockerfile

# make fuzz TARGETS=binlog SECONDS_EACH=60
fuzz:
	@scripts/install.sh fuzz
	fuzz/run.sh $(or $(SECONDS_EACH),600) $(or $(TARGETS),binlog ddl dump)

release:
	@scripts/install.sh build
	@$(CARGO) build --workspace --release && echo "Built $$CARGO_TARGET_DIR/release/rowback"

dist:
	@scripts/install.sh dist
	@scripts/dist.sh

# Rewrites docs/reference.md and docs/speed.svg.
reference:
	@scripts/install.sh build
	export ROWBACK_RECORD=1; $(CARGO) test --workspace --bins -- the_reference_is the_chart_is

# make bench JOBS="binlog scan" WORKLOADS="s shop" SCALE=0.1
bench: release
	@scripts/install.sh bench
	@. scripts/env.sh && "$$CARGO_TARGET_DIR/release/rowback-benches" \
		$(addprefix --workload=,$(WORKLOADS)) $(addprefix --scale=,$(SCALE)) $(JOBS)
