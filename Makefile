PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
SHIPPED := jobs/studies/shipped/model.leadwise
MODEL_STORE ?= build/model-store
BENCHMARKS ?= orchestrator driver beats detection delineation formats fisher bootstrap \
	refinement certificates analyze complete commands long_recordings fetch release

# On Linux, PyPI's PyTorch brings 3 GB of CUDA. XGBoost asks for more, to train on several GPUs,
# which Leadwise never does. So it is installed without its dependencies.
CPU_ONLY ?= $(shell [ "$$(uname)" = Linux ] && ! command -v nvidia-smi > /dev/null && echo yes)
CPU_TORCH := $(shell grep '^torch==' constraints.txt)+cpu
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
PIP := $(BIN)/pip install --quiet --no-warn-conflicts --constraint constraints.txt
LIST_REQUIREMENTS := import tomllib; p = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
	print(*p["dependencies"], *p["optional-dependencies"]["dev"], sep="\n")

# Given a PYTHON, gpu-check uses it as it is, and installs nothing.
CHECK_PYTHON := $(if $(filter file,$(origin PYTHON)),$(BIN)/python,$(PYTHON))

# The tests start hundreds of processes, and each would compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test lint docs pictures model bench gpu-check

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
ifeq ($(CPU_ONLY),yes)
	$(PIP) --no-deps $(CPU_TORCH) 2> /dev/null || $(PIP) --no-deps $(CPU_TORCH) --index-url $(TORCH_INDEX)
endif
	$(BIN)/python -c '$(LIST_REQUIREMENTS)' | grep -v '^xgboost' > .venv/requirements.txt
	$(PIP) --requirement .venv/requirements.txt
	$(PIP) --no-deps xgboost --editable .
	touch $@

demo: $(INSTALLED)
	$(BIN)/leadwise synthesize demo/synthetic
	$(BIN)/leadwise run core --cohort demo/synthetic --set size=quick
	$(BIN)/leadwise report

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --durations 10

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(INSTALLED)
	$(BIN)/python docs/generate.py

pictures: $(INSTALLED)
	$(BIN)/python -m docs.pictures $(STORE)

model: $(INSTALLED)
	$(if $(DATA),,$(error Name the folder of public cohorts: make model DATA=folder))
	$(BIN)/leadwise run model --cohort "$(DATA)/ptbxl-large" --set data="$(DATA)" \
		--store $(MODEL_STORE) $(OPTIONS)
	$(BIN)/leadwise export $(SHIPPED) --store $(MODEL_STORE)
	chmod a+r $(SHIPPED)
	$(BIN)/python docs/generate.py

bench: $(INSTALLED)
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || exit; done

gpu-check: $(if $(filter file,$(origin PYTHON)),$(INSTALLED))
	PYTHONPATH="$(CURDIR)$${PYTHONPATH:+:$$PYTHONPATH}" $(CHECK_PYTHON) -m benchmarks.gpu_check $(OPTIONS)
