# Compiles and checks a kernel, builds it for an Intel GPU with ocloc, and embeds both forms.

DEVICE = tgllp
KERNEL_FLAGS = --target=spir64 -O1 -Xclang -disable-llvm-passes -gline-tables-only
VPATH = ../opencl
.DELETE_ON_ERROR:
.SECONDARY:

load.o: load.c scale.checked.spv.inc scale.bin.inc

%.plain.spv: %.cl
	clang-19 $(KERNEL_FLAGS) -emit-llvm -c $< -o $*.bc
	llvm-spirv-19 --spirv-max-version=1.2 --spirv-ext=+SPV_KHR_no_integer_wrap_decoration $*.bc -o $@

%.checked.spv: %.plain.spv
	spirv-san $< -o $@ --abort emulate

%.bin: %.checked.spv
	ocloc compile -q -spirv_input -file $< -device $(DEVICE) -output $@ -output_no_suffix

%.inc: %
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@
