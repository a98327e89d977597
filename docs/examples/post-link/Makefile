# spirv-san as a pass between the linker and the validator.

SHELL = bash
.SHELLFLAGS = -o pipefail -c
.DELETE_ON_ERROR:

# --strip-debug keeps the lines for reports, and drops the debug instructions that spirv-val refuses.
checked.spv: lookup.spv table.spv
	spirv-link --use-highest-version --allow-pointer-mismatch $^ -o - | spirv-san - -o - --strip-debug | tee $@ | spirv-val -

%.spv: %.cl
	clang-19 --target=spir64 -O0 -gline-tables-only -emit-llvm -c $< -o - | llvm-spirv-19 --spirv-max-version=1.4 - -o $@
