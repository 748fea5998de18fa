# tests/fuzz/<name>_fuzz.cpp is the libFuzzer program <name>_fuzz.

# The command's objects serve the fuzzers too. Only the readers, the passes and the planner report
# coverage, and only the binary readers their comparisons, as each slows a run.
armq_glob(readers cli/tosa.cpp cli/tflite.cpp cli/onnx.cpp)
armq_glob(stages cli/pt2.cpp cli/model.cpp cli/passes.cpp cli/planning.cpp)
set_property(SOURCE ${readers} ${stages} APPEND PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
set_property(SOURCE ${stages} APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp)

add_library(armq_exercise STATIC tests/fuzz/exercise.cpp)
target_link_libraries(armq_exercise PUBLIC armq_model armq_planning armq_quantization)
target_compile_options(armq_exercise PUBLIC -fsanitize=fuzzer -fno-sanitize-coverage=trace-cmp)
target_link_options(armq_exercise INTERFACE -fsanitize=fuzzer)
armq_own(armq_exercise)

armq_glob(sources tests/fuzz/*_fuzz.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  armq_executable(${name} SOURCES ${source} LINK armq_exercise)
endforeach()
find_package(ZLIB REQUIRED)
target_link_libraries(npz_fuzz PRIVATE ZLIB::ZLIB)
