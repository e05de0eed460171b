PYTHON ?= python3
BIN := .venv/bin
RUN ?= runs/starter
MINUTES ?= 20

.PHONY: install train test check format

install: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --requirement requirements.txt
	$(BIN)/pip install --no-deps --editable .
	touch $@

# On the built-in starter set. A second call goes on where the first stopped.
train: install
	$(BIN)/pbfm train --out $(RUN) --minutes $(MINUTES) $(if $(wildcard $(RUN)/config.json),--resume)

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: install
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
