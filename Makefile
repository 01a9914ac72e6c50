PYTHON ?= python3
BIN := .venv/bin

.PHONY: run install test test-long test-images test-gpu test-platforms test-fleet gpu-kit lint

run:
	$(PYTHON) tools/install.py --run

install:
	$(PYTHON) tools/install.py

test:
	$(PYTHON) tools/install.py --test

test-long: .venv/installed-dev
	$(BIN)/pytest -m "long and not fleet" --durations=30

test-images: .venv/installed-dev
	$(BIN)/pytest -m "images or docker"

test-gpu: .venv/installed-dev
	$(BIN)/pytest -m gpu

test-platforms: .venv/installed-dev
	$(BIN)/pytest -m platforms tests/platforms

test-fleet: .venv/installed-dev
	$(BIN)/python -m pip install --quiet --editable '.[fleet]'
	$(BIN)/pytest -m fleet

gpu-kit: .venv/installed-dev
	$(BIN)/python tools/gpu_kit/build.py

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	for system in linux win32 darwin; do $(BIN)/mypy --platform $$system || exit; done
	$(BIN)/lint-imports

.venv/installed-dev: pyproject.toml
	$(PYTHON) tools/install.py --dev

.PHONY: schema
schema: install
	$(BIN)/python -c "import json; from benchsuite_runner.schema.bundle import json_schema; \
		print(json.dumps(json_schema(), indent=1))" > docs/bundle.schema.json

.PHONY: bench
bench: .venv/installed-dev
	for name in step_time whole_epoch probe_peaks; do \
		for framework in torch tensorflow; do \
			$(BIN)/python -m benchmarks.$$name $$framework || exit; done; done
	$(BIN)/python -m benchmarks.verdicts
	$(BIN)/python -m benchmarks.fastest_variant $(if $(IPEX_IMAGE),--image $(IPEX_IMAGE))
	$(BIN)/python -m benchmarks.run_overhead
	$(BIN)/python -m benchmarks.telemetry_cost
	$(BIN)/python -m benchmarks.import_scale
	for name in scale_holdout predict_devices predict_timm instant_questions; do \
		$(BIN)/python -m benchmarks.$$name || exit; done
	kept=$$(mktemp -d) && $(BIN)/python -m benchmarks.registry_scale --keep $$kept \
		&& $(BIN)/python -m benchmarks.page_redraw $$kept; status=$$?; rm -rf $$kept; exit $$status
