# Each target first installs its dependencies: Debian packages system-wide, Python packages into .venv.
#
#   make demo           build build/symshape and run it on an example
#   make test           the C++, command-line, Python and TypeScript tests
#   make test-torch     the tests that need PyTorch; TORCH_PYTHON=PATH names an interpreter that already has it
#   make test-wheel     build the wheel into dist/, and run it under each of WHEEL_PYTHONS
#   make test-npm       the TypeScript package in a browser, and installed from its tarball
#   make lint           formatters, linters and type checkers; TIDY_FLAGS=-fix applies clang-tidy's fixes
#   make fuzz           random graphs against ONNX Runtime; FUZZ='--seed 7 --seconds 600' passes options
#   make sanitize       the tests under the address and undefined-behaviour sanitizers
#   make fuzz-readers   libFuzzer on each of READERS for FUZZ_SECONDS, seeded with the inputs of the tests
#   make bench          the benchmarks; MODELS=DIRECTORY names the models to time

BUILD ?= build
VENV ?= .venv
TORCH_ENV ?= .venv-torch
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
WHEEL_PYTHONS ?= python3.14 python3.15
MODELS ?= examples
FUZZ ?= --graphs 100 --seconds 600
FUZZ_SECONDS ?= 300
READERS ?= onnx pt2 pte contract expression rules

ifndef TORCH_PYTHON
TORCH_PYTHON := $(TORCH_ENV)/bin/python
TORCH_INSTALLED := $(TORCH_ENV)/installed
endif

# ONNX Runtime has no build for Python 3.15, which may be what `python3` runs.
CREATE_VENV := python$(shell cat .python-version) -m venv --clear
PIP_INSTALL := -m pip install --quiet --disable-pip-version-check --no-compile
PYTHON := $(abspath $(VENV))/bin/python
PYTEST := -m pytest --quiet --numprocesses $(JOBS) --dist worksteal
DIFFERENTIAL_FUZZER := PYTHONPATH=tests $(PYTHON) -m differential
NODE_MODULES := typescript/node_modules/.package-lock.json
CMAKE := cmake -S . -G Ninja
export CMAKE_CXX_COMPILER_LAUNCHER ?= $(shell command -v ccache)
export CCACHE_BASEDIR := $(CURDIR)
# All pytest workers must collect the tests in the same order.
export PYTHONHASHSEED := 0

# On Debian 12, libboost-dev is Boost 1.74, which is too old.
BOOST := $(if $(shell grep -s '^12\.' /etc/debian_version),libboost1.81-dev,libboost-dev)
LIBRARIES := $(BOOST) libcli11-dev libflatbuffers-dev libprotozero-dev zlib1g-dev libgmock-dev libgtest-dev
CPP_FILES = $(shell git ls-files '*.cc' '*.h')

.PHONY: all demo toolchain browser test-dependencies configure everything clean
.PHONY: test test-cpp test-python test-typescript test-npm test-torch test-wheel sanitize fuzz fuzz-readers
.PHONY: lint lint-cpp lint-python lint-typescript bench bench-torch

all: toolchain
	$(CMAKE) -B $(BUILD)
	cmake --build $(BUILD) -j $(JOBS) --target symshape_cli

demo: all
	$(BUILD)/symshape infer examples/segmenter.onnx
	$(BUILD)/symshape check examples/segmenter.onnx --input image=1,3,720,1280
	$(BUILD)/symshape check examples/segmenter.onnx --input image=1,3,375,512 || test $$? = 1

# GCC, CMake and Node.js must already be installed: Debian 12's versions are too old.
toolchain:
	@tools/install-packages ccache ninja-build $(LIBRARIES)

browser:
	@command -v chromium >/dev/null || tools/install-packages chromium

# OpenVINO reports each import to its vendor unless openvino-telemetry is absent.
$(VENV)/installed: tests/requirements.txt tests/schema-requirements.txt .python-version
	$(CREATE_VENV) $(VENV)
	$(PYTHON) $(PIP_INSTALL) --requirement $<
	$(PYTHON) $(PIP_INSTALL) --no-deps --requirement tests/schema-requirements.txt
	$(PYTHON) -m pip uninstall --quiet --yes openvino-telemetry
	touch $@

$(TORCH_ENV)/installed: tests/torch/requirements.txt tests/torch/reference-requirements.txt .python-version
	$(CREATE_VENV) $(TORCH_ENV)
	$(TORCH_ENV)/bin/python $(PIP_INSTALL) --requirement tests/torch/requirements.txt
	$(TORCH_ENV)/bin/python $(PIP_INSTALL) --no-deps --requirement tests/torch/reference-requirements.txt
	touch $@

$(NODE_MODULES): typescript/package-lock.json
	cd typescript && npm ci

test-dependencies: $(VENV)/installed $(NODE_MODULES) browser $(TORCH_INSTALLED)

configure: toolchain $(VENV)/installed
	@tools/install-packages libbenchmark-dev
	$(CMAKE) -B $(BUILD) -DSYMSHAPE_PYTHON=ON -DPython_EXECUTABLE=$(PYTHON) -DSYMSHAPE_BENCHMARKS=ON

# The libraries, the command, the Python extension, the tests and the benchmarks.
everything: configure
	cmake --build $(BUILD) -j $(JOBS)

test: test-cpp test-python test-typescript

test-cpp: everything
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure

test-python: everything browser
	SYMSHAPE=$(BUILD)/symshape $(PYTHON) $(PYTEST)

test-typescript: everything $(NODE_MODULES)
	cd typescript && npm test && node test/write-random-vectors.js $(abspath $(BUILD))/random-vectors
	SYMSHAPE_VECTORS=$(BUILD)/random-vectors $(BUILD)/contract_test --gtest_filter='Vectors.*'

test-npm: all browser $(NODE_MODULES)
	cd typescript && npm run test:browser
	typescript/test/packed.sh $(abspath $(BUILD))/symshape

test-torch: everything $(TORCH_INSTALLED) $(NODE_MODULES)
	cd typescript && npm run --silent build
	SYMSHAPE=$(BUILD)/symshape $(TORCH_PYTHON) $(PYTEST) tests/torch

# With the compiler, the nanobind path and the directory depth of the ordinary build, ccache has every object.
test-wheel: toolchain $(VENV)/installed
	rm -rf dist
	CXX=$${CXX:-c++} $(PYTHON) -m pip wheel --quiet --disable-pip-version-check --wheel-dir dist \
	  --no-build-isolation --check-build-dependencies --config-settings build-dir=$(BUILD)-wheel .
	$(PYTHON) tools/check_wheel.py dist/*.whl --interpreters $(WHEEL_PYTHONS)

fuzz: all $(VENV)/installed
	SYMSHAPE=$(BUILD)/symshape $(DIFFERENTIAL_FUZZER) $(FUZZ)

lint: lint-cpp lint-python lint-typescript

# Without --gcc-install-dir, clang-tidy would use the headers of the distribution's older GCC.
lint-cpp: configure
	@tools/install-packages clang-format-22 clang-tidy-22 git
	$(PYTHON) tools/check_layers.py src
	@clang-format-22 --dry-run --Werror $(CPP_FILES)
	run-clang-tidy-22 -quiet -config-file .clang-tidy -p $(BUILD) -j $(JOBS) $(TIDY_FLAGS) \
	  -extra-arg=--gcc-install-dir=$(dir $(shell $(CXX) -print-libgcc-file-name)) '^(?!.*/(site-packages|_deps)/)'

lint-python: $(VENV)/installed
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy

lint-typescript: $(NODE_MODULES)
	cd typescript && npm run lint

# A sanitizer report exits with 70, because the command's own exit statuses are 0 to 3.
sanitize: export ASAN_OPTIONS := exitcode=70
sanitize: export UBSAN_OPTIONS := exitcode=70:print_stacktrace=1
sanitize: toolchain browser $(VENV)/installed
	$(CMAKE) -B $(BUILD)-sanitize -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG='-g1 -D_GLIBCXX_ASSERTIONS' \
	  -DSYMSHAPE_SANITIZE=ON
	cmake --build $(BUILD)-sanitize -j $(JOBS)
	ctest --test-dir $(BUILD)-sanitize -j $(JOBS) --output-on-failure
	SYMSHAPE=$(BUILD)-sanitize/symshape $(PYTHON) $(PYTEST) --ignore tests/package

FUZZ_BUILD := $(abspath $(BUILD))-fuzz

# Records the files that the tests pass to the command. Tests that need the real executable fail here, which is ignored.
$(FUZZ_BUILD)/seeded: export SEEDS := $(FUZZ_BUILD)/inputs
$(FUZZ_BUILD)/seeded: export SYMSHAPE := fuzz/collect_seeds.py
$(FUZZ_BUILD)/seeded: export REAL_SYMSHAPE := $(abspath $(BUILD))/symshape
$(FUZZ_BUILD)/seeded: | all $(VENV)/installed
	-$(PYTHON) $(PYTEST) --tb=no --ignore tests/package
	-$(DIFFERENTIAL_FUZZER) --graphs 200
	mkdir -p $(addprefix $(SEEDS)/,$(READERS) expression) && split -l 1 fuzz/formulas.txt $(SEEDS)/expression/
	touch $@

# A crash, a timeout of 60 s and an allocation of 256 MiB each end the run, and the input is saved in FUZZ_BUILD.
# The sanitizer stores every distinct allocation stack; deep recursion would exhaust memory without malloc_context_size.
fuzz-readers: export ASAN_OPTIONS := malloc_context_size=6
fuzz-readers: $(FUZZ_BUILD)/seeded
	@tools/install-packages clang-22 libclang-rt-22-dev llvm-22
	$(CMAKE) -B $(FUZZ_BUILD) -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_BUILD_TYPE=Debug -DSYMSHAPE_TESTS=OFF \
	  -DCMAKE_CXX_FLAGS_DEBUG='-O1 -g1 -D_GLIBCXX_ASSERTIONS -fno-sanitize-coverage=trace-cmp' \
	  -DSYMSHAPE_SANITIZE=ON -DSYMSHAPE_FUZZ=ON
	cmake --build $(FUZZ_BUILD) -j $(JOBS) --target fuzzers
	set -e; for reader in $(READERS); do \
	  $(FUZZ_BUILD)/fuzz/$${reader}_fuzzer -max_total_time=$(FUZZ_SECONDS) -max_len=8192 -timeout=60 \
	    -malloc_limit_mb=256 -artifact_prefix=$(FUZZ_BUILD)/$$reader- $(FUZZ_BUILD)/inputs/$$reader; done

bench: export PYTHONPATH := $(BUILD)/python
bench: everything $(NODE_MODULES)
	@tools/install-packages time
	$(PYTHON) $(PIP_INSTALL) --requirement bench/requirements.txt
	$(PYTHON) bench/against_onnx.py $(MODELS)
	$(BUILD)/calls_bench $(MODELS)
	$(BUILD)/contract_bench
	cd typescript && npm run bench
	$(PYTHON) bench/process.py $(BUILD)/symshape
	$(PYTHON) bench/commands.py $(BUILD)/symshape $(MODELS)
	$(PYTHON) bench/commands.py $(BUILD)/symshape --nodes 10000 100000
	$(PYTHON) bench/scaling.py $(BUILD)/symshape
	$(PYTHON) bench/scaling.py $(BUILD)/symshape --command simplify
	$(PYTHON) bench/user_rules.py $(BUILD)/symshape
	$(PYTHON) bench/python_peers.py $(MODELS)
	$(PYTHON) bench/rewrite_peers.py $(BUILD)/symshape simplify $(MODELS)
	$(PYTHON) bench/rewrite_peers.py $(BUILD)/symshape freeze $(MODELS)

bench-torch: everything $(TORCH_INSTALLED)
	PYTHONPATH=$(BUILD)/python $(TORCH_PYTHON) bench/against_torch.py

clean:
	rm -rf $(BUILD) $(BUILD)-* dist $(VENV) $(TORCH_ENV)
