# make repro               the whole job on the labels that params.yaml names (at first, the invented sample)
# make repro LABELS=PATH   the same on your labels, which params.yaml then names
# make serve [PORT=N]      the pages, after making their inputs if there are no tables or LABELS is given
# make test                the tests
# make lint                ruff, mypy and import-linter
# make lock                upgrade constraints.txt to the latest release of every library

PYTHON ?= python3
PORT ?= 8000
UV := .uv/bin/uv
INSTALL := $(UV) pip install --quiet --compile-bytecode --python .venv --constraint constraints.txt --editable
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export LABELS
unexport MAKEFLAGS

.PHONY: project repro serve test lint lock

project: .venv/installed
	@test -z "$$LABELS" || pipeline use-labels "$$LABELS"
	@test -e .git || dvc config --local core.no_scm true

repro: project
	dvc repro && dvc metrics show

serve: project
	@test -z "$$LABELS" -a -e data/tables/tables.json || dvc repro link mine final@formulations
	@.venv/bin/pipeline serve --port $(PORT)

# The tests start many processes, which would each compile the source under PYTHONDONTWRITEBYTECODE.
test: .venv/installed-test
	.venv/bin/python -m compileall -q extract models pipeline
	OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lint: .venv/installed-test
	ruff check . && ruff format --check . && mypy --num-workers auto && lint-imports

lock: | $(UV)
	$(UV) pip compile --quiet --upgrade --universal --all-extras --group geometric --no-annotate \
		--custom-compile-command "make lock" --output-file constraints.txt pyproject.toml

$(UV):
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv

# uv uses an installed interpreter of the version in .python-version, or downloads one.
.venv/created: .python-version | $(UV)
	$(UV) venv --quiet --clear --seed .venv
	touch $@

.venv/installed: .venv/created pyproject.toml constraints.txt
	$(INSTALL) .
	touch $@

.venv/installed-test: .venv/created pyproject.toml constraints.txt
	$(INSTALL) ".[test]"
	$(UV) pip install --quiet --compile-bytecode --python .venv --constraint constraints.txt \
		--no-deps --target .venv/geometric --group geometric
	touch $@ .venv/installed
