# tests/fuzz/<name>_fuzz.cpp is the libFuzzer program <name>_fuzz.

add_custom_target(fuzzers)
armq_glob(sources tests/fuzz/*_fuzz.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  armq_executable(${name} SOURCES ${source} LINK armq::formats)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
endforeach()
