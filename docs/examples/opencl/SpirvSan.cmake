# embed_checked_kernel(TARGET NAME.cl [OPTIONS spirv-san options...])
#
# Compiles and checks a kernel, and lets TARGET include its bytes as "NAME.inc". NAME.checked.spv stays in the build
# folder, for `spirv-san symbolize`. -DSPIRV_SAN_CHECKS=none builds without checks.

if(CMAKE_SCRIPT_MODE_FILE)
    file(READ "${MODULE}" bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    file(WRITE "${INCLUDE}" "${bytes}\n")
    return()
endif()

set(SPIRV_SAN_CHECKS undefined CACHE STRING "The value of spirv-san's --sanitize")
find_program(SPIRV_SAN spirv-san REQUIRED)
find_program(SPIRV_SAN_CLANG NAMES clang-19 clang REQUIRED)
find_program(SPIRV_SAN_LLVM_SPIRV NAMES llvm-spirv-19 llvm-spirv REQUIRED)

function(embed_checked_kernel target source)
    cmake_parse_arguments(PARSE_ARGV 2 given "" "" OPTIONS)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source STEM name)
    set(stem "${CMAKE_CURRENT_BINARY_DIR}/${name}")
    add_custom_command(
        OUTPUT "${stem}.inc" "${stem}.checked.spv"
        COMMAND "${SPIRV_SAN_CLANG}" --target=spir64 -O1 -Xclang -disable-llvm-passes -gline-tables-only
                -MD -MF "${stem}.d" -MT "${stem}.inc" -emit-llvm -c "${source}" -o "${stem}.bc"
        COMMAND "${SPIRV_SAN_LLVM_SPIRV}" --spirv-max-version=1.4 "${stem}.bc" -o "${stem}.plain.spv"
        COMMAND "${SPIRV_SAN}" "${stem}.plain.spv" -o "${stem}.checked.spv" --sanitize "${SPIRV_SAN_CHECKS}" ${given_OPTIONS}
        COMMAND "${CMAKE_COMMAND}" "-DMODULE=${stem}.checked.spv" "-DINCLUDE=${stem}.inc"
                -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
        DEPENDS "${source}" "${SPIRV_SAN}"
        DEPFILE "${stem}.d"
        VERBATIM)
    target_sources(${target} PRIVATE "${stem}.inc")
    target_include_directories(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
endfunction()
