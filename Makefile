# Everything installs into .venv, .qgis and build, and needs only Python, make and git.

PYTHON ?= python3
DATA ?= ../shared/data
ENGINE_REQUIREMENTS := fracture_mapper/processing/requirements
WEIGHTS := fracture_mapper/models/weights
SAMPLE := fracture_mapper/sample/pavement.tif
BIN := .venv/bin
UV := build/uv/bin/uv
PACKAGERS := build/packagers/bin
# Behind a company's proxy, only the system's certificates are trusted.
export UV_SYSTEM_CERTS ?= true
NEW_ENVIRONMENT := $(UV) venv --quiet --allow-existing --no-project --python ">=3.11,<3.15"
INSTALL := $(UV) pip install --no-deps --require-hashes
LOCK := $(UV) pip compile --quiet --universal --python-version 3.11 --generate-hashes \
	--no-header --no-annotate $(LOCK_OPTIONS)
STAGES = $(wildcard $(addprefix training/recipes/,msem*.toml cover*.toml teacher.toml))
QGIS := .qgis
OLD_QGIS := 3.40
IN_QGIS := $(QGIS)/run python -m pytest --confcutdir tests/processing -o addopts=--import-mode=importlib
WINDOWS := build/windows
IN_WINDOWS := $(WINDOWS)/run $(WINDOWS)/engine/Scripts/python.exe -X pycache_prefix=$(WINDOWS)/bytecode
BENCHMARKS = $(shell grep -l __main__ benchmarks/[a-z]*.py)

.DELETE_ON_ERROR:
.PHONY: help demo test test-engine test-qgis test-qgis-old test-windows lint scan package bench bench-gpu weights reference lock

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' Makefile

demo: .venv/.engine ## Install the engine and map the sample, or your own with IMAGE=mine.tif
	$(BIN)/fracture-mapper demo --overwrite $(if $(IMAGE),--image "$$IMAGE")

test: test-engine test-qgis ## Install everything, QGIS included, and run all the tests

test-engine: .venv/.dev ## Run the engine's tests
	$(BIN)/pytest $(TESTS)

test-qgis: .venv/.dev $(QGIS)/run ## Run the plugin's tests, inside QGIS
	$(IN_QGIS) $(or $(TESTS),tests/processing)

test-qgis-old: ## The same inside QGIS 3.40
	$(MAKE) test-qgis QGIS=build/qgis-$(OLD_QGIS)

test-windows: $(WINDOWS)/.ready ## Run the engine's Windows build under Wine, which is not Windows
	$(BIN)/python -m fracture_mapper map $(SAMPLE) -o $(WINDOWS)/linux.gpkg --device cpu --overwrite
	$(IN_WINDOWS) -m pytest -p no:cacheprovider $(or $(TESTS),tests/windows)

lint: .venv/.dev ## Check style, layout and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy fracture_mapper training scripts

scan: .venv/.dev ## Run the QGIS plugin repository's two scanners on what the zip holds
	$(BIN)/bandit --quiet --recursive fracture_mapper training
	git ls-files -z fracture_mapper training | xargs -0 $(BIN)/detect-secrets-hook --no-verify

package: $(PACKAGERS)/.ready ## Build the plugin zip and the wheel in dist/
	$(PACKAGERS)/python -m scripts.package

bench: .venv/.dev build/onnxruntime/.ready ## Run every benchmark; leave the machine otherwise idle
	@set -e; for script in $(BENCHMARKS); do echo "== $$script"; $(BIN)/python $$script; done

bench-gpu: .venv/.dev build/onnxruntime/.ready ## Check that a CUDA GPU maps as the CPU does, and time it
	$(BIN)/pytest tests/models -k cuda
	$(BIN)/python benchmarks/detection.py --device cuda --megapixels 1000

# Each step is skipped once its output exists, and a training step resumes if it was interrupted.
weights: .venv/.dev runs/msem-light.onnx runs/msem.onnx ## Train the shipped models again, from DATA=../shared/data
	cp runs/msem-light.onnx runs/msem.onnx $(WEIGHTS)

runs/%-0.1.0.onnx:
	mkdir -p runs
	git show b6b42c0:$(WEIGHTS)/$*.onnx > $@

runs/msem-light-first.onnx: | runs/msem-light-0.1.0.onnx
runs/msem-light-second.onnx: | runs/model-labelled/.ready
runs/msem-light-third.onnx: | runs/msem-light-second.onnx
runs/msem-light-fourth.onnx: | runs/msem-light-third.onnx
runs/cover-first.onnx: | runs/model-labelled/.ready
runs/cover-second.onnx: | runs/cover-first.onnx
runs/cover.onnx: | runs/cover-second.onnx
runs/msem-light-fifth.onnx: | runs/msem-light-fourth.onnx runs/teacher.onnx
runs/msem-light.onnx: | runs/msem-light-fifth.onnx runs/cover.onnx
runs/msem-first.onnx: | runs/msem-0.1.0.onnx runs/msem-light-third.onnx
runs/msem.onnx: | runs/msem-first.onnx runs/cover.onnx
$(STAGES:training/recipes/%.toml=runs/%.onnx): | .venv/.dev
	$(BIN)/fracture-mapper train "$(DATA)" --recipe $(basename $(@F)) -o $@ --keep-checkpoint

runs/model-labelled/.ready: | runs/msem-light-first.onnx
	$(BIN)/python -m training.model_labels "$(DATA)" runs/msem-light-first.onnx $(@D)
	@touch $@

reference: $(if $(wildcard $(BIN)/python),,.venv/.engine) ## Write docs/reference.md and api.py from the declarations
	$(BIN)/python -m scripts.reference

lock: $(UV) ## Pin pyproject.toml's dependencies; LOCK_OPTIONS=--upgrade takes newer ones
	$(LOCK) pyproject.toml --extra torch -o $(ENGINE_REQUIREMENTS)/torch.txt
	$(LOCK) pyproject.toml -c $(ENGINE_REQUIREMENTS)/torch.txt -o $(ENGINE_REQUIREMENTS)/engine.txt
	$(LOCK) pyproject.toml --extra photos -c $(ENGINE_REQUIREMENTS)/torch.txt -o $(ENGINE_REQUIREMENTS)/photos.txt
	$(LOCK) --group uv -o $(ENGINE_REQUIREMENTS)/uv.txt
	$(LOCK) --group dev -c $(ENGINE_REQUIREMENTS)/torch.txt -o requirements/dev.txt
	$(LOCK) --group package -o requirements/package.txt

$(UV): $(ENGINE_REQUIREMENTS)/uv.txt
	$(PYTHON) -m venv --clear build/uv
	build/uv/bin/pip install --quiet --disable-pip-version-check --require-hashes -r $<
	@touch $@

.venv/.engine: $(ENGINE_REQUIREMENTS)/engine.txt pyproject.toml | $(UV)
	test -x $(BIN)/python || $(NEW_ENVIRONMENT) .venv
	$(INSTALL) --python .venv --compile-bytecode -r $<
	$(UV) pip install --quiet --python .venv --no-deps --editable .
	@touch $@

.venv/.dev: $(ENGINE_REQUIREMENTS)/torch.txt $(ENGINE_REQUIREMENTS)/photos.txt requirements/dev.txt .venv/.engine
	$(INSTALL) --python .venv $(addprefix -r ,$(filter %.txt,$^))
	@touch $@

.qgis/run: scripts/install_qgis.py | .venv/.dev
	$(BIN)/python $< .qgis 3.44

build/qgis-%/run: scripts/install_qgis.py | .venv/.dev
	$(BIN)/python $< $(@D) $*

$(WINDOWS)/run: scripts/install_windows.py | .venv/.dev
	$(BIN)/python $< $(@D)

$(WINDOWS)/.ready: FOR_WINDOWS := --quiet --python .venv --python-platform x86_64-pc-windows-msvc \
	--python-version 3.11 --only-binary :all: --target $(WINDOWS)/engine/Lib/site-packages
$(WINDOWS)/.ready: $(ENGINE_REQUIREMENTS)/photos.txt requirements/dev.txt $(WINDOWS)/run | $(UV)
	$(INSTALL) $(FOR_WINDOWS) -r $<
	$(UV) pip install $(FOR_WINDOWS) -c requirements/dev.txt pytest hypothesis
	$(BIN)/python -c "import pathlib, fracture_mapper.processing.cpp_runtime as runtime; \
		runtime.share_newest(pathlib.Path('$(@D)/engine'))"
	@touch $@

# The benchmarks' peers. This is the runtime that Deepness uses.
build/onnxruntime/.ready: | .venv/.dev
	$(UV) pip install --quiet --python .venv --no-deps --target $(@D) onnxruntime
	@touch $@

# For `benchmarks.detection --loops`. It needs Python 3.12 and libraries that conflict with ours.
build/geoai/.ready: | $(UV)
	$(UV) venv --quiet --allow-existing --no-project --python 3.12 build/geoai
	$(UV) pip install --quiet --python build/geoai geoai-py onnx timm segmentation-models-pytorch
	@touch $@

$(PACKAGERS)/.ready: requirements/package.txt | $(UV)
	$(NEW_ENVIRONMENT) build/packagers
	$(INSTALL) --quiet --python build/packagers -r $<
	@touch $@
