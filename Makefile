PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint format docs schema simulate bench lock

demo: .venv/.local
	$(BIN)/prompts demo

test: .venv/.dev
	$(BIN)/pytest -n auto

test-slow: .venv/.dev .venv/.local
	$(BIN)/pytest -m slow -n 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: .venv/.dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

docs: .venv/.dev
	$(BIN)/python docs/generate_commands.py > docs/commands.md

schema: .venv/.dev
	$(BIN)/python -m promptward_migrations.snapshot

simulate: .venv/.dev
	$(BIN)/python -m benchmarks.gate_simulation
	$(BIN)/python -m benchmarks.call_savings
	$(BIN)/python -m benchmarks.calibration_simulation
	$(BIN)/python -m benchmarks.alert_simulation

# Peers report usage even when told not to, so they run where only loopback exists. Needs Linux, Node 26, wrk and Chromium.
bench: OFFLINE = unshare -rn sh -c 'ip link set lo up && exec "$$@"' - $(BIN)/python -m
bench: .venv/.dev .peers/node_modules/.bin/promptfoo .peers/mlflow/bin/mlflow .peers/phoenix/bin/phoenix
	$(BIN)/python -m compileall -q registry evals server cli migrations
	$(OFFLINE) benchmarks.runner_speed --promptfoo $(word 2,$^) --work suite config
	$(OFFLINE) benchmarks.runner_speed --promptfoo $(word 2,$^) --work cached javascript judged --cases 5000
	$(OFFLINE) benchmarks.runner_speed --promptfoo $(word 2,$^) --work python --cases 5000 --runs 1
	$(OFFLINE) benchmarks.runner_speed --promptfoo $(word 2,$^) --work config --cases 5000 --latency 0.2 --runs 1
	$(OFFLINE) benchmarks.operation_speed --promptfoo $(word 2,$^)
	$(OFFLINE) benchmarks.check_speed --promptfoo $(word 2,$^) --runs 1
	$(OFFLINE) benchmarks.fetch_speed --mlflow $(word 3,$^) --phoenix $(word 4,$^) --seconds 4
	$(OFFLINE) benchmarks.client_speed
	$(OFFLINE) benchmarks.monitor_speed --mlflow $(word 3,$^)
	$(OFFLINE) benchmarks.page_speed
	$(OFFLINE) benchmarks.page_speed --cases 50000 --versions 100000
	$(OFFLINE) benchmarks.scale_speed
	$(OFFLINE) benchmarks.library_speed
	$(BIN)/python -m benchmarks.installed_size .peers/mlflow

lock:
	uv pip compile --universal --upgrade --python-version 3.15 --all-extras --no-header --no-annotate pyproject.toml -o constraints.txt

.peers/node_modules/.bin/promptfoo:
	npm install --no-audit --no-fund --loglevel=error --prefix .peers promptfoo@0.126.0

.peers/langfuse/node_modules:
	npm install --no-audit --no-fund --loglevel=error --prefix .peers/langfuse @langfuse/client@6.1.0

# Each has an environment of its own, because their dependencies clash with ours.
.peers/mlflow/bin/mlflow: PEER = mlflow==3.19.0
.peers/phoenix/bin/phoenix: PEER = arize-phoenix==23.6.0
.peers/schemathesis/bin/schemathesis: PEER = schemathesis==4.32.5
.peers/mlflow/bin/mlflow .peers/phoenix/bin/phoenix .peers/schemathesis/bin/schemathesis:
	$(PYTHON) -m venv $(@D)/..
	$(@D)/pip install --quiet $(PEER)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Python 3.15 or later is needed: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

.venv/.dev .venv/.local: .venv/.%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@
