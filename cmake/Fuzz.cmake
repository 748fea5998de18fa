# tests/fuzz/<name>_fuzz.cpp is the libFuzzer program <name>_fuzz.

add_custom_target(fuzzers)

# The command's objects serve the fuzzers too. The kernels go without coverage, which slows them.
armq_glob(sources cli/*.cpp)
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link)

armq_glob(sources tests/fuzz/*_fuzz.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  armq_libraries_of(libraries ${source})
  armq_executable(${name} SOURCES ${source} LINK ${libraries} armq::formats)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
endforeach()
