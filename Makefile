PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint format docs simulate bench lock

demo: .venv/.local
	$(BIN)/prompts demo

test: .venv/.dev
	$(BIN)/pytest -n auto

test-slow: .venv/.dev .venv/.local
	$(BIN)/pytest -m slow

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

simulate: .venv/.dev
	$(BIN)/python -m benchmarks.gate_simulation
	$(BIN)/python -m benchmarks.calibration_simulation

# promptfoo reports usage even when told not to, so it runs where only loopback exists. Needs Linux and Node 24.
bench: .venv/.dev .peers/node_modules/.bin/promptfoo
	$(BIN)/python -m compileall -q registry evals server cli migrations
	unshare -rn sh -c 'ip link set lo up && $(BIN)/python -m benchmarks.runner_speed --promptfoo $(word 2,$^)'
	unshare -rn sh -c 'ip link set lo up && $(BIN)/python -m benchmarks.check_speed --promptfoo $(word 2,$^)'

lock:
	uv pip compile --universal --python-version 3.11 --all-extras --no-header --no-annotate pyproject.toml -o constraints.txt

.peers/node_modules/.bin/promptfoo:
	npm install --no-audit --no-fund --loglevel=error --prefix .peers promptfoo@0.126.0

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.dev .venv/.local: .venv/.%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@
