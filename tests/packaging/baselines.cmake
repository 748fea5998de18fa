# Each instruction set's flags must give that set, whatever the compiler starts from.
#
#   cmake -P tests/packaging/baselines.cmake

cmake_minimum_required(VERSION 3.25)
set(root ${CMAKE_CURRENT_LIST_DIR}/../..)
set(ARMQ_COMPILER_HAS_SME2 OFF) # Neither of these compilers has it, and a script cannot ask.

function(check processor)
  set(CMAKE_SYSTEM_PROCESSOR ${processor})
  include(${root}/cmake/InstructionSets.cmake)
  foreach(isa IN LISTS armq_isas)
    execute_process(COMMAND ${ARGN} ${armq_${isa}_flags} -std=c++20 -w -I${root}/include -E -dM
                            -xc++ ${root}/include/armq/kernels/isa/native.hpp
                    OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
    if(NOT macros MATCHES "#define ARMQ_ISA ${isa}\n")
      message(FATAL_ERROR "${ARGN}: the flags of ${isa} give another instruction set")
    endif()
  endforeach()
endfunction()

cmake_host_system_information(RESULT host QUERY OS_PLATFORM)
if(host STREQUAL x86_64)
  foreach(baseline IN ITEMS -march=x86-64-v3 -march=sapphirerapids -mavx512vnni)
    check(x86_64 g++ ${baseline})
    check(x86_64 clang++-16 ${baseline})
  endforeach()
endif()
check(aarch64 aarch64-linux-gnu-g++ -mcpu=neoverse-n2)
check(aarch64 clang++-16 --target=aarch64-linux-gnu -mcpu=apple-m1)
