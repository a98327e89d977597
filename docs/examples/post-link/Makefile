# spirv-san as a pass between the linker and the validator.

SHELL = bash
.SHELLFLAGS = -o pipefail -c
.DELETE_ON_ERROR:

checked.spv: lookup.spv table.spv
	spirv-link --use-highest-version $^ -o - | spirv-san - -o - | tee $@ | spirv-val -

# Without -g, since spirv-val refuses the debug instructions that llvm-spirv writes.
%.spv: %.cl
	clang-19 --target=spir64 -O0 -emit-llvm -c $< -o - | llvm-spirv-19 --spirv-max-version=1.4 - -o $@
