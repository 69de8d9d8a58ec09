PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEER_BASE_PYTHON ?= $(shell command -v python3.14)
PEER_VENV ?= build/peers
COMPILED := pyproject.toml setup.py tools/build_lexicon.py engine/lyrics/data/sung.toml $(wildcard kernels/*.py kernels/*.pyx kernels/*.h kernels/text/*)

.PHONY: install demo test test-slow test-browser test-pretrained lint bench bench-avx2

install: $(VENV)/installed

$(VENV)/installed: $(COMPILED)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

# One extra, such as .venv/with-test. Only its dependencies are installed, since building the package takes a minute.
$(VENV)/with-%: $(VENV)/installed
	$(BIN)/pip install --quiet 'mmengine-music[$*]'
	touch $@

demo: $(VENV)/installed
	$(BIN)/mmengine extract examples -o build/demo
	$(BIN)/mmengine info build/demo
	$(BIN)/mmengine similar build/demo folk/ferry-bell.mp3 -k 4

test: $(VENV)/with-test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal -m "not slow"

test-slow: $(VENV)/with-test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal -m slow

# Needs Chromium on PATH, or its path in CHROMIUM.
test-browser: $(VENV)/with-test $(VENV)/with-browser
	$(BIN)/pytest tests/browser

# Downloads about 1 GB of models, once.
test-pretrained: $(VENV)/with-test $(VENV)/with-pretrained
	$(BIN)/pytest tests/pretrained --numprocesses 2

# mypy needs the four source folders laid out as they install.
lint: $(VENV)/with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed
	cp -r bindings build/typed/mmengine_music && cp -r cli engine kernels build/typed/mmengine_music
	MYPYPATH=build/typed $(BIN)/mypy -p mmengine_music

# Essentia and pyFFTW have no build for Python 3.15.
$(PEER_VENV)/installed:
	$(PEER_BASE_PYTHON) -m venv $(PEER_VENV)
	$(PEER_VENV)/bin/pip install --quiet 'essentia>=2.1b6.dev1438' 'pyfftw>=0.15'
	touch $@

# Saves each run in .benchmarks. `make bench BENCH_ARGS=--benchmark-compare` compares with the last one.
bench: $(VENV)/with-bench $(if $(PEER_BASE_PYTHON),$(PEER_VENV)/installed)
	PEER_PYTHON=$(PEER_VENV)/bin/python $(BIN)/pytest bench --quiet -rs --benchmark-autosave \
	--benchmark-columns=min,median,rounds --benchmark-sort=name $(BENCH_ARGS)

# Holds numba, NumPy and the peers' libraries to AVX2, on an x86 processor that has more.
bench-avx2:
	NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES= NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR" \
	OPENBLAS_CORETYPE=Haswell MKL_ENABLE_INSTRUCTIONS=AVX2 ONEDNN_MAX_CPU_ISA=AVX2 ATEN_CPU_CAPABILITY=avx2 \
	FBGEMM_ENABLE_INSTRUCTIONS=AVX2 $(MAKE) bench
