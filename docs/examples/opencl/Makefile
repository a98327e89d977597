# Compiles, checks and embeds an OpenCL kernel. `make SANITIZE=none` builds it without checks.

SANITIZE = undefined
KERNEL_FLAGS = --target=spir64 -O1 -Xclang -disable-llvm-passes -gline-tables-only
LDLIBS = -lOpenCL
.DELETE_ON_ERROR:
.SECONDARY:

host: host.c scale.inc
	$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $< $(LDLIBS) -o $@

%.plain.spv: %.cl
	clang-19 $(KERNEL_FLAGS) -emit-llvm -c $< -o $*.bc
	llvm-spirv-19 --spirv-max-version=1.4 $*.bc -o $@

%.checked.spv: %.plain.spv
	spirv-san $< -o $@ --sanitize $(SANITIZE) --abort emulate

%.inc: %.checked.spv
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@
