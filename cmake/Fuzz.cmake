# tests/fuzz/<name>_fuzz.cpp is the libFuzzer program <name>_fuzz.

# The command's objects serve the fuzzers too. Only the readers, the passes and the planner report
# coverage, and only the binary readers their comparisons, as each slows a run.
armq_glob(readers cli/tosa.cpp cli/tflite.cpp cli/onnx.cpp)
armq_glob(stages cli/pt2.cpp cli/inputs.cpp cli/passes.cpp cli/planning.cpp)
armq_glob(others cli/*.cpp)
list(REMOVE_ITEM others ${readers} ${stages})
set_property(SOURCE ${readers} ${stages} APPEND PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
set_property(SOURCE ${stages} APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp)
set_property(SOURCE ${others} APPEND PROPERTY COMPILE_OPTIONS -O0)

# Kernels that this machine cannot run need only link.
armq_host_isas(host_isas)
foreach(isa IN LISTS armq_isas)
  if(NOT isa IN_LIST host_isas)
    target_compile_options(armq_${isa} PRIVATE -O0 -fno-sanitize=all)
  endif()
endforeach()

armq_glob(sources tests/fuzz/*_fuzz.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  armq_libraries_of(libraries ${source})
  armq_executable(${name} SOURCES ${source} LINK ${libraries} armq::formats)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE -fsanitize=fuzzer)
  if(NOT name STREQUAL npy_fuzz)  # Which holds its reader.
    target_compile_options(${name} PRIVATE -fno-sanitize-coverage=trace-cmp)
  endif()
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()
