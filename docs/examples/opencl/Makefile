# Compiles, checks and embeds an OpenCL kernel. `make SANITIZE=none` builds it without checks, and
# `make DRIVER=intel-cpu` for another driver. `make check` fails if the kernel reports a fault.

SANITIZE = undefined
DRIVER = pocl
FACTOR = 3
KERNEL_FLAGS = --target=spir64 -O1 -Xclang -disable-llvm-passes -gline-tables-only
LDLIBS = -lOpenCL
SHELL = bash
.SHELLFLAGS = -o pipefail -c
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: check

host: host.c scale.inc
	$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $< $(LDLIBS) -o $@

check: host
	./host $(FACTOR) | spirv-san symbolize . --error-exitcode 66

%.plain.spv: %.cl
	clang-19 $(KERNEL_FLAGS) -emit-llvm -c $< -o $*.bc
	llvm-spirv-19 --spirv-max-version=1.4 $*.bc -o $@

%.checked.spv: %.plain.spv
	spirv-san $< -o $@ --sanitize $(SANITIZE) --driver $(DRIVER) --strip-debug

%.inc: %.checked.spv
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@
