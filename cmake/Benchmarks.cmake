# benchmarks/<name>.cpp is the program benchmark_<name>.

set(BENCHMARK_ENABLE_TESTING OFF)
set(BENCHMARK_ENABLE_INSTALL OFF)
armq_find_library(benchmark google/benchmark v1.9.0)

armq_glob(sources benchmarks/*.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  armq_libraries_of(libraries ${source})
  armq_executable(benchmark_${name} SOURCES ${source}
                  LINK ${libraries} armq::armq benchmark::benchmark_main)
  target_include_directories(benchmark_${name} PRIVATE ${PROJECT_SOURCE_DIR})
endforeach()
