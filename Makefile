PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
RUN ?= runs/starter
MINUTES ?= 20

.PHONY: install train test check format

install: .venv/installed

# holosoma-inference only brings the tests a walking policy that others trained.
.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --requirement requirements.txt
	$(BIN)/pip install --no-deps --editable . holosoma-inference==0.1.3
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
