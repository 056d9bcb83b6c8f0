PYTHON ?= python3
BIN := .venv/bin

.PHONY: lint
lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	.ci/check-package
