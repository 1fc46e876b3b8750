PYTHON ?= python3
BIN := .venv/bin

# The tests start thousands of interpreters, each of which would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-agents lint benchmarks screenshot reference

demo: .venv/.has-goalkeep
	@$(BIN)/goalkeep demo

# Two workers more than there are cores, since a test often waits for a process.
test: .venv/.has-dev
	$(BIN)/pytest -q -n $$(($$(getconf _NPROCESSORS_ONLN) + 2)) --dist worksteal

# The real Claude Code and Codex, in the versions that agent/workers/outside/programs names. No code of theirs runs outside the sandbox.
test-agents: .venv/.has-dev .real-agents/bin
	$(BIN)/pytest -q tests/real_agents

tested_version = $$($(BIN)/python -c 'from goalkeep.agent.workers.outside.programs.registry import VENDORS; print(VENDORS["$(1)"].tested_version)')

.real-agents/bin: agent/workers/outside/programs/claude.py agent/workers/outside/programs/codex.py | .venv/.has-dev
	npm install --prefix .real-agents --ignore-scripts --no-audit --no-fund \
		@anthropic-ai/claude-code@$(call tested_version,claude) @openai/codex@$(call tested_version,codex)
	rm -rf $@ && mkdir $@
	ln -s ../node_modules/@anthropic-ai/claude-code-linux-$$(node -p process.arch)/claude $@/claude
	ln -s ../node_modules/@openai/codex/bin/codex.js $@/codex

lint: .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/basedpyright

# Minutes of work, for a machine that is otherwise idle. The other scripts there are run by hand.
benchmarks: .venv/.has-dev
	for name in runner branches snapshots console verify; do $(BIN)/python tests/benchmarks/$$name.py || exit; done

screenshot: .venv/.has-dev
	$(BIN)/python docs/screenshot.py

reference: .venv/.has-goalkeep
	$(BIN)/python docs/reference.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "goalkeep needs Python 3.11 or later: make PYTHON=python3.12 …")'
	$(PYTHON) -m venv .venv

INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e

.venv/.has-goalkeep: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/.has-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	@touch $@ .venv/.has-goalkeep

.venv/.has-lint: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev,lint]'
	@touch $@ .venv/.has-dev .venv/.has-goalkeep
