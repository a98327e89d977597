# Builds OpenCL C into checked SPIR-V, and tests programs that use it. docs/building.md has the reference.
#
#   embed_checked_kernel(TARGET SOURCE... [NAME NAME] [LIBRARIES LIBRARY...] [OPTIONS OPTION...]
#                        [TRANSLATOR_OPTIONS FLAG...] [compiling...])
#   add_kernel_library(LIBRARY SOURCE... [LIBRARIES LIBRARY...] [compiling...])
#   add_checked_test(NAME NAME COMMAND PROGRAM [ARGUMENT...] [MODULES FOLDER] [WORKING_DIRECTORY FOLDER])
#
#   compiling: [INCLUDE_DIRECTORIES FOLDER...] [DEFINITIONS NAME[=VALUE]...] [COMPILE_OPTIONS FLAG...] [DEPENDS FILE...]

cmake_policy(VERSION 3.20...4.0)

# The build runs this same file as a script, for two small steps.
if(CMAKE_SCRIPT_MODE_FILE AND DEFINED ASSEMBLY)
    # Nothing inlines a C99 `inline` function here, so it needs a body that llvm-spirv keeps.
    file(READ "${ASSEMBLY}" text)
    string(REPLACE "\ndefine available_externally " "\ndefine internal " text "${text}")
    file(WRITE "${ASSEMBLY}" "${text}")
    return()
elseif(CMAKE_SCRIPT_MODE_FILE)
    # The module's bytes become a C initialiser.
    file(READ "${MODULE}" bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    file(WRITE "${INCLUDE}" "${bytes}\n")
    return()
endif()

set(SPIRV_SAN_CHECKS undefined CACHE STRING "The value of spirv-san's --sanitize")
set(SPIRV_SAN_DRIVER any CACHE STRING "The value of spirv-san's --driver")
find_program(SPIRV_SAN spirv-san REQUIRED)
find_program(SPIRV_SAN_CLANG NAMES clang-19 clang REQUIRED)
find_program(SPIRV_SAN_LLVM_SPIRV NAMES llvm-spirv-19 llvm-spirv REQUIRED)

# Compiles, links and checks the sources as one module, and lets TARGET include its bytes as "NAME.inc".
# NAME.checked.spv stays in the build folder, for `spirv-san symbolize`.
function(embed_checked_kernel target)
    cmake_parse_arguments(PARSE_ARGV 1 given "" NAME
        "LIBRARIES;OPTIONS;TRANSLATOR_OPTIONS;INCLUDE_DIRECTORIES;DEFINITIONS;COMPILE_OPTIONS;DEPENDS")
    if(NOT given_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "embed_checked_kernel(${target}) needs a source")
    endif()
    set(name "${given_NAME}")
    if(name STREQUAL "")
        list(GET given_UNPARSED_ARGUMENTS 0 first)
        cmake_path(GET first STEM name)
    endif()
    string(MAKE_C_IDENTIFIER "${target}_${name}_kernel" step)
    if(TARGET ${step})
        message(FATAL_ERROR "${target} already embeds a module called ${name}; give this one another NAME")
    endif()

    # Several targets may embed a module of one name, each with its own flags.
    set(module "${CMAKE_CURRENT_BINARY_DIR}/${name}.checked.spv")
    get_property(taken DIRECTORY PROPERTY SPIRV_SAN_NAMES)
    if(name IN_LIST taken)
        set(module "${CMAKE_CURRENT_BINARY_DIR}/${name}.${target}.checked.spv")
    endif()
    set_property(DIRECTORY APPEND PROPERTY SPIRV_SAN_NAMES "${name}")

    set(folder "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${step}.spirv")
    _spirv_san_compile("${folder}" parts libraries folders)
    _spirv_san_link("${folder}/plain.spv" ${parts})
    _spirv_san_options(options)
    add_custom_command(
        OUTPUT "${folder}/${name}.inc" "${module}"
        COMMAND "${SPIRV_SAN}" "${folder}/plain.spv" -o "${module}" ${options}
        COMMAND "${CMAKE_COMMAND}" "-DMODULE=${module}" "-DINCLUDE=${folder}/${name}.inc"
                -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
        DEPENDS "${folder}/plain.spv" "${SPIRV_SAN}" ${given_DEPENDS}
        COMMENT "Adding checks to ${name}"
        VERBATIM)
    add_custom_target(${step} DEPENDS "${folder}/${name}.inc")
    if(libraries)
        add_dependencies(${step} ${libraries})
    endif()
    add_dependencies(${target} ${step})
    target_include_directories(${target} PRIVATE "${folder}")
endfunction()

# Compiles the sources once, for any number of modules. Those that list the library get its include folders too.
function(add_kernel_library library)
    cmake_parse_arguments(PARSE_ARGV 1 given "" "" "LIBRARIES;INCLUDE_DIRECTORIES;DEFINITIONS;COMPILE_OPTIONS;DEPENDS")
    _spirv_san_compile("${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${library}.spirv" parts libraries folders)
    add_custom_target(${library} DEPENDS ${parts})
    if(libraries)
        add_dependencies(${library} ${libraries})
    endif()
    set_target_properties(${library} PROPERTIES SPIRV_SAN_PARTS "${parts}" SPIRV_SAN_FOLDERS "${folders}")
endfunction()

# Adds a test that fails if the program prints a report, and if the program itself fails.
function(add_checked_test)
    cmake_parse_arguments(PARSE_ARGV 0 given "" "NAME;MODULES;WORKING_DIRECTORY" COMMAND)
    if(NOT DEFINED given_NAME OR NOT DEFINED given_COMMAND OR DEFINED given_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "write add_checked_test(NAME name COMMAND program arguments...)")
    endif()
    if(NOT DEFINED given_MODULES)
        set(given_MODULES "${CMAKE_BINARY_DIR}")
    endif()
    if(NOT DEFINED given_WORKING_DIRECTORY)
        set(given_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
    endif()

    # Brackets keep each word as it is, be it empty or a list.
    set(program "")
    foreach(word IN LISTS given_COMMAND)
        if(program STREQUAL "" AND TARGET "${word}")
            set(word "$<TARGET_FILE:${word}>")
        endif()
        string(APPEND program " [==[${word}]==]")
    endforeach()
    set(symbolize "COMMAND [==[${SPIRV_SAN}]==] symbolize [==[${given_MODULES}]==] --error-exitcode 66")
    if(SPIRV_SAN_CHECKS STREQUAL none)
        set(symbolize "")
    endif()

    # CTest starts no pipes, so a script does.
    string(MD5 id "${given_NAME}")
    set(script "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/checked-test-${id}-$<CONFIG>.cmake")
    string(CONFIGURE [=[
execute_process(COMMAND @program@ @symbolize@ RESULTS_VARIABLE results)
list(POP_FRONT results program symbolize)
if(symbolize EQUAL 66)
    message(FATAL_ERROR "A kernel reported a fault.")
elseif(DEFINED symbolize AND NOT symbolize EQUAL 0)
    message(FATAL_ERROR "spirv-san symbolize failed: ${symbolize}")
elseif(NOT program EQUAL 0)
    message(FATAL_ERROR "The program failed: ${program}")
endif()
]=] content @ONLY)
    file(GENERATE OUTPUT "${script}" CONTENT "${content}")
    add_test(NAME "${given_NAME}" COMMAND "${CMAKE_COMMAND}" -P "${script}"
        WORKING_DIRECTORY "${given_WORKING_DIRECTORY}")
endfunction()

# Adds the rules that compile the caller's given_* arguments into the folder. It returns all files that are to be
# linked, the library targets among LIBRARIES, and all include folders.
function(_spirv_san_compile folder parts_out libraries_out folders_out)
    set(folders "")
    foreach(path IN LISTS given_INCLUDE_DIRECTORIES)
        # A generator expression has no value yet, so it must give an absolute path by itself.
        if(NOT path MATCHES "^\\$<")
            cmake_path(ABSOLUTE_PATH path NORMALIZE)
        endif()
        list(APPEND folders "${path}")
    endforeach()

    set(files ${given_UNPARSED_ARGUMENTS})
    set(libraries "")
    foreach(library IN LISTS given_LIBRARIES)
        if(TARGET "${library}")
            get_target_property(library_parts ${library} SPIRV_SAN_PARTS)
            get_target_property(library_folders ${library} SPIRV_SAN_FOLDERS)
        else()
            set(library_parts "")
        endif()
        if(library_parts)
            list(APPEND files ${library_parts})
            list(APPEND folders ${library_folders})
            list(APPEND libraries ${library})
        elseif(library MATCHES "\\.(spv|bc|cl|clcpp)$")
            list(APPEND files "${library}")
        else()
            message(FATAL_ERROR "${library} is neither from an earlier add_kernel_library nor a .spv, .bc or .cl file")
        endif()
    endforeach()
    list(REMOVE_DUPLICATES files)
    list(REMOVE_DUPLICATES folders)

    # Optimisation would erase faults, and -O0 would keep the driver from optimising.
    set(flags --target=spir64 -O1 -Xclang -disable-llvm-passes -gline-tables-only)
    list(TRANSFORM given_DEFINITIONS REPLACE "^-D" "")
    _spirv_san_add_flags(-I ${folders})
    _spirv_san_add_flags(-D ${given_DEFINITIONS})

    file(MAKE_DIRECTORY "${folder}")
    set(parts "")
    foreach(file IN LISTS files)
        cmake_path(ABSOLUTE_PATH file NORMALIZE)
        if(file MATCHES "\\.(spv|bc)$")
            list(APPEND parts "${file}")
            continue()
        endif()
        # The number keeps apart two sources of one name.
        list(LENGTH parts number)
        cmake_path(GET file FILENAME name)
        set(part "${folder}/${number}-${name}.bc")
        add_custom_command(
            OUTPUT "${part}"
            COMMAND "${SPIRV_SAN_CLANG}" ${flags} ${given_COMPILE_OPTIONS}
                    -MD -MF "${part}.d" -MQ "${part}" -emit-llvm -c "${file}" -o "${part}"
            DEPENDS "${file}" ${given_DEPENDS}
            DEPFILE "${part}.d"
            COMMENT "Compiling ${name}"
            COMMAND_EXPAND_LISTS VERBATIM)
        list(APPEND parts "${part}")
    endforeach()
    set(${parts_out} "${parts}" PARENT_SCOPE)
    set(${libraries_out} "${libraries}" PARENT_SCOPE)
    set(${folders_out} "${folders}" PARENT_SCOPE)
endfunction()

# Appends each value to the caller's `flags`, behind the prefix. A generator expression may give any number of values.
function(_spirv_san_add_flags prefix)
    foreach(value IN LISTS ARGN)
        if(value MATCHES "^\\$<")
            list(APPEND flags "$<$<BOOL:${value}>:${prefix}$<JOIN:${value},$<SEMICOLON>${prefix}>>")
        else()
            list(APPEND flags "${prefix}${value}")
        endif()
    endforeach()
    set(flags "${flags}" PARENT_SCOPE)
endfunction()

# Adds the rule that links the parts into one module. clang links the bitcode, because it keeps apart the static
# functions of different files, and each line's file.
function(_spirv_san_link output)
    set(modules ${ARGN})
    set(bitcode ${ARGN})
    list(FILTER modules INCLUDE REGEX "\\.spv$")
    list(FILTER bitcode EXCLUDE REGEX "\\.spv$")

    set(commands "")
    if(bitcode)
        list(POP_FRONT bitcode first)
        set(others "")
        foreach(part IN LISTS bitcode)
            list(APPEND others -Xclang -mlink-bitcode-file -Xclang "${part}")
        endforeach()
        set(own_target ${given_COMPILE_OPTIONS})
        list(FILTER own_target INCLUDE REGEX "^--target=")
        set(clang "${SPIRV_SAN_CLANG}" --target=spir64 ${own_target} -Xclang -disable-llvm-passes -emit-llvm)
        set(translator "${SPIRV_SAN_LLVM_SPIRV}" ${given_TRANSLATOR_OPTIONS})
        if(NOT given_TRANSLATOR_OPTIONS MATCHES "-spirv-max-version")
            list(APPEND translator --spirv-max-version=1.4)
        endif()
        list(APPEND commands
            COMMAND ${clang} ${others} -S "${first}" -o "${output}.ll"
            COMMAND "${CMAKE_COMMAND}" "-DASSEMBLY=${output}.ll" -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
            COMMAND ${clang} -c "${output}.ll" -o "${output}.bc"
            COMMAND ${translator} "${output}.bc" -o "${output}.own")
        list(PREPEND modules "${output}.own")
    endif()
    list(LENGTH modules count)
    if(count EQUAL 1)
        list(APPEND commands COMMAND "${CMAKE_COMMAND}" -E copy "${modules}" "${output}")
    else()
        find_program(SPIRV_SAN_LINK spirv-link REQUIRED)
        # llvm-spirv guesses what an imported function's pointers point to.
        set(flags --use-highest-version --allow-pointer-mismatch)
        list(APPEND commands COMMAND "${SPIRV_SAN_LINK}" ${flags} ${modules} -o "${output}")
    endif()
    add_custom_command(OUTPUT "${output}" ${commands} DEPENDS ${ARGN} COMMENT "Linking SPIR-V" VERBATIM)
endfunction()

# Returns the caller's OPTIONS, and the defaults that those do not replace.
function(_spirv_san_options options_out)
    set(options --sanitize "${SPIRV_SAN_CHECKS}" ${given_OPTIONS})
    if(NOT given_OPTIONS MATCHES "(^|;)--driver")
        list(APPEND options --driver "${SPIRV_SAN_DRIVER}")
    endif()
    if(NOT "--strip-debug" IN_LIST given_OPTIONS)
        list(APPEND options --strip-debug)
    endif()
    set(${options_out} "${options}" PARENT_SCOPE)
endfunction()
