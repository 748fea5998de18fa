# armq_add_model(<name> MODEL <file> [C] [ISA portable|helium] [BATCH <n>]
#                [SHAPES <input>=<n>,<n>... ...] [SIGNATURE <key>] [QUANTIZATION <file>]
#                [SECTION <name>] [SAVE_MEMORY] [INPUT_ROWS] [OVERHEAD <percent>]
#                [SELF_TEST <input.npy>... [CODES]] [LAYER_HOOK]
#                [TARGET <target> [PART_SCRATCH <bytes>]])
#
# Adds the library <name>, which the build writes with `armq emit`. With C it is a static library
# with the header <name>.h, and otherwise the header <name>.hpp, which defines <name>::Model.
# This file needs no other, so a project for firmware may include it alone.
# With a TARGET the build also writes the folder of `armq lower --split`, and the variable
# <name>_PARTS names it. What reads the parts should depend on the parts.json there.

include_guard(GLOBAL)

# Appends to the list `flags` the flag of each keyword after it: --part-scratch for PART_SCRATCH.
function(_armq_append_flags flags)
  foreach(keyword IN LISTS ARGN)
    string(TOLOWER --${keyword} flag)
    string(REPLACE _ - flag ${flag})
    string(REPLACE --shapes --shape flag ${flag})
    if(keyword IN_LIST switches)
      if(arg_${keyword})
        list(APPEND ${flags} ${flag})
      endif()
    else()
      foreach(value IN LISTS arg_${keyword})
        list(APPEND ${flags} ${flag} ${value})
      endforeach()
    endif()
  endforeach()
  set(${flags} ${${flags}} PARENT_SCOPE)
endfunction()

function(armq_add_model name)
  set(switches C SAVE_MEMORY INPUT_ROWS CODES LAYER_HOOK)
  cmake_parse_arguments(PARSE_ARGV 1 arg "${switches}"
                        "MODEL;ISA;BATCH;SIGNATURE;QUANTIZATION;SECTION;OVERHEAD;TARGET;PART_SCRATCH"
                        "SHAPES;SELF_TEST")
  if(NOT arg_MODEL OR arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "usage: armq_add_model(<name> MODEL <file> [C] [ISA <isa>] [BATCH <n>] "
                        "[SHAPES <input>=<n>,<n>... ...] [SIGNATURE <key>] [QUANTIZATION <file>] "
                        "[SECTION <name>] [SAVE_MEMORY] [INPUT_ROWS] [OVERHEAD <percent>] "
                        "[SELF_TEST <input.npy>... [CODES]] [LAYER_HOOK] "
                        "[TARGET <target> [PART_SCRATCH <bytes>]])")
  endif()
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if(arg_C AND NOT CXX IN_LIST languages)
    message(FATAL_ERROR "armq_add_model(${name}): its source is C++, so add CXX to the project's "
                        "languages")
  endif()
  foreach(keyword IN ITEMS MODEL QUANTIZATION SELF_TEST)
    set(paths "")
    foreach(path IN LISTS arg_${keyword})
      cmake_path(ABSOLUTE_PATH path)
      list(APPEND paths ${path})
    endforeach()
    set(arg_${keyword} "${paths}")
  endforeach()
  set(model_flags "")
  _armq_append_flags(model_flags TARGET BATCH SHAPES SIGNATURE QUANTIZATION)
  set(emit_flags ${model_flags})
  _armq_append_flags(emit_flags ISA PART_SCRATCH SECTION SAVE_MEMORY INPUT_ROWS OVERHEAD
                     SELF_TEST CODES LAYER_HOOK)

  # This file lies in a checkout's cmake/, or in lib/cmake/armq/ or lib/<triple>/cmake/armq/.
  set(roots .. ../../.. ../../../..)
  list(TRANSFORM roots PREPEND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/)
  if(TARGET armq_command AND NOT CMAKE_CROSSCOMPILING AND NOT ARMQ_EXECUTABLE)
    set(command armq_command)
  else()
    find_program(ARMQ_EXECUTABLE armq HINTS ${roots} PATH_SUFFIXES bin build
                 DOC "The armq command, built for the host" NO_CMAKE_FIND_ROOT_PATH REQUIRED)
    set(command ${ARMQ_EXECUTABLE})
  endif()

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/armq_models/${name})
  if(arg_C)
    # The command's own headers always suit what it writes.
    set(files ${folder}/${name}.h ${folder}/${name}.cpp ${folder}/armq_firmware.hpp)
    list(APPEND emit_flags --copy-headers)
    add_library(${name} STATIC ${files})
    target_compile_features(${name} PRIVATE cxx_std_20)
    target_compile_options(${name} PRIVATE -fno-exceptions -fno-rtti)
    if(TARGET zephyr_interface)  # It has the processor's flags, and includes generated headers.
      target_link_libraries(${name} PRIVATE zephyr_interface)
      add_dependencies(${name} zephyr_generated_headers)
    endif()
  else()
    find_path(headers_of_armq armq/firmware/model.hpp HINTS ${roots} PATH_SUFFIXES include
              NO_CACHE NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH REQUIRED)
    set(files ${folder}/${name}.hpp)
    add_library(${name} INTERFACE ${files})
    target_include_directories(${name} INTERFACE ${headers_of_armq})
    target_compile_features(${name} INTERFACE cxx_std_20)
  endif()
  target_include_directories(${name} INTERFACE ${folder})
  list(GET files 0 header)
  add_custom_command(OUTPUT ${files}
                     COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
                     COMMAND ${command} emit ${arg_MODEL} -o ${header} ${emit_flags}
                     DEPENDS ${arg_MODEL} ${arg_QUANTIZATION} ${arg_SELF_TEST} ${command} VERBATIM)
  if(arg_TARGET)
    add_custom_command(OUTPUT ${folder}/parts/parts.json
                       COMMAND ${CMAKE_COMMAND} -E rm -rf ${folder}/parts
                       COMMAND ${command} lower ${arg_MODEL} --split -o ${folder}/parts
                               ${model_flags}
                       DEPENDS ${arg_MODEL} ${arg_QUANTIZATION} ${command} VERBATIM)
    target_sources(${name} PRIVATE ${folder}/parts/parts.json)
    set(${name}_PARTS ${folder}/parts PARENT_SCOPE)
  endif()
endfunction()
