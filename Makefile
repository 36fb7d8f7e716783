# Wraps set-up, CMake and the test runners. The build itself is in CMakeLists.txt.
export REELFARM_TOOLS ?= $(HOME)/.cache/reelfarm
# Up to GCC 13 and LLVM 16, ASan misreads thread-local storage at some addresses, and its leak check
# then crashes now and then.
export ASAN_OPTIONS = intercept_tls_get_addr=0

# Set-up leaves it to the first import to compile a library. If that can't keep its bytecode, every
# test process compiles PyTorch anew.
unexport PYTHONDONTWRITEBYTECODE

PYTEST = $(REELFARM_TOOLS)/python/bin/pytest
# Three test processes keep two cores busy, and torch's and lavapipe's own threads would only get
# in their way. Files run in the order of their names: by default those with the fewest tests come
# last, and they are the longest.
PYTEST_PARALLEL = OMP_NUM_THREADS=1 LP_NUM_THREADS=0 $(PYTEST) --numprocesses 3 --dist loadfile \
	--no-loadscope-reorder --durations 25
SANITIZED = build/sanitized

.PHONY: all demo farm farm-down package check test test-setup test-programs test-sanitized fuzz \
	lint generate clean
.NOTPARALLEL:

all:
	@scripts/setup
	@cmake -G Ninja -B build --log-level=WARNING
	cmake --build build --target reelfarm reelfarm-bench

demo: all
	build/reelfarm render examples/batch.jsonl --model examples/demo-model -o out
	build/reelfarm render --still-model examples/demo-still-model --model examples/demo-i2v-model \
		--prompt "a red circle moving right" --extend "a red circle moving up" --seed 1 -o out/chain.mp4

# A whole farm on this machine, which runs on until `make farm-down`.
farm: all
	@scripts/setup farm
	scripts/farm up out/farm

farm-down:
	scripts/farm down out/farm

package: all
	cpack --config build/CPackConfig.cmake

# The quick tests, which need no PyTorch.
check:
	@scripts/setup check
	@cmake -G Ninja -B build --log-level=WARNING
	cmake --build build
	scripts/lint --changed
	ctest --test-dir build --parallel 2 --output-on-failure
	$(PYTEST) tests/cli/test_generated.py \
		tests/farm/test_end_to_end.py::test_two_workers_render_what_the_prompts_say

# Rewrites what follows from other files: the schemas, parts of the manual, and the manifests' rules.
generate:
	@scripts/setup check
	@cmake -G Ninja -B build --log-level=WARNING
	cmake --build build --target reelfarm generate_schemas
	REELFARM_GENERATE=1 $(PYTEST) tests/cli/test_generated.py

test: lint fuzz test-sanitized test-programs

test-setup:
	@scripts/setup test
	@cmake -G Ninja -B build --log-level=WARNING
	cmake --build build

lint: test-setup
	scripts/lint

test-programs: test-setup
	ctest --test-dir build --parallel 2 --output-on-failure
	$(PYTEST_PARALLEL) -m "not sanitize"

# The C tests again, and those Python tests that are marked as reaching the most host code.
test-sanitized: export LSAN_OPTIONS = suppressions=$(CURDIR)/tests/leaks.supp:print_suppressions=0
test-sanitized: export REELFARM_TEST_VALIDATION = off
# A driver that is probed and unloaded again leaves leaks that no suppression can name. Debian 12's
# Vulkan loader can't be told to keep drivers loaded, so the tests get the one from set-up.
test-sanitized: export VK_LOADER_DISABLE_DYNAMIC_LIBRARY_UNLOADING = 1
test-sanitized: export LD_LIBRARY_PATH := $(CURDIR)/$(SANITIZED)/loader$(LD_LIBRARY_PATH:%=:%)
test-sanitized: test-setup
	@cmake -G Ninja -B $(SANITIZED) --log-level=WARNING -DREELFARM_SANITIZE=ON
	@mkdir -p $(SANITIZED)/loader
	@ln -sf $(abspath $(REELFARM_TOOLS))/vulkan/lib/libvulkan.so.1 $(SANITIZED)/loader
	cmake --build $(SANITIZED)
	ctest --test-dir $(SANITIZED) --parallel 2 --output-on-failure
	REELFARM_BUILD=$(SANITIZED) $(PYTEST_PARALLEL) -m sanitize

# The same few inputs every time. `scripts/fuzz SECONDS` explores.
fuzz: test-setup
	scripts/fuzz

clean:
	rm -rf build
