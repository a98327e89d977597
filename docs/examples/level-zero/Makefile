# Compiles and checks a kernel, builds it for an Intel GPU with ocloc, and embeds both forms in a host.

DEVICE = tgllp
OCLOC = ocloc
KERNEL_FLAGS = --target=spir64 -O1 -Xclang -disable-llvm-passes -gline-tables-only
LDLIBS = -lze_loader
.DELETE_ON_ERROR:
.SECONDARY:

host: host.o load.o
host.o: host.c load.h
load.o: load.c load.h scale.checked.spv.inc scale.bin.inc

%.plain.spv: %.cl
	clang-19 $(KERNEL_FLAGS) -emit-llvm -c $< -o $*.bc
	llvm-spirv-19 --spirv-max-version=1.2 --spirv-ext=+SPV_KHR_no_integer_wrap_decoration $*.bc -o $@

%.checked.spv: %.plain.spv
	spirv-san $< -o $@ --driver intel-gpu --strip-debug

# Each release of ocloc names its output in its own way, so it gets a folder to itself.
%.bin: %.checked.spv
	rm -rf $*.ocloc
	$(OCLOC) compile -q -spirv_input -file $< -device $(DEVICE) -out_dir $*.ocloc
	mv $*.ocloc/*.bin $@

# A pipe would hide a failure of od, and an empty array compiles.
%.inc: %
	test -s $<
	od -An -v -tu1 $< > $*.bytes
	sed 's/[0-9][0-9]*/&,/g' $*.bytes > $@
