# benchmarks/<name>.cpp is the program benchmark_<name>. A file named *_isa.cpp is compiled for each
# instruction set instead, with that set's name after the program's.

set(BENCHMARK_ENABLE_TESTING OFF)
set(BENCHMARK_ENABLE_INSTALL OFF)
armq_find_library(benchmark google/benchmark v1.9.0)

function(armq_benchmark name source)
  armq_libraries_of(libraries ${source})
  armq_executable(${name} SOURCES ${source} LINK ${libraries} armq::armq benchmark::benchmark_main)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
endfunction()

armq_glob(sources benchmarks/*.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  if(name MATCHES "_isa$")
    foreach(isa IN LISTS armq_isas)
      armq_benchmark(benchmark_${name}_${isa} ${source})
      armq_compile_for(benchmark_${name}_${isa} ${isa})
    endforeach()
  else()
    armq_benchmark(benchmark_${name} ${source})
  endif()
endforeach()
