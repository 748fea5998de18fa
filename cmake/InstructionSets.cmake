# The instruction sets of the target architecture, plainest first, and the flags of each. These
# also take away what the compiler's baseline, or the user's -march, has beyond the set.

set(armq_isas portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  list(APPEND armq_isas avx2 avxvnni avx512vnni)
  set(armq_portable_flags -mno-avx)
  set(armq_avx2_flags -mno-avx -mavx2 -mfma)
  set(armq_avxvnni_flags ${armq_avx2_flags} -mavxvnni)
  set(armq_avx512vnni_flags ${armq_avx2_flags} -mavx512f -mavx512cd -mavx512dq -mavx512bw
                            -mavx512vl -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  list(APPEND armq_isas neon dotprod i8mm)
  set(armq_neon_flags -march=armv8-a+nodotprod+noi8mm)
  set(armq_portable_flags ${armq_neon_flags} -DARMQ_PORTABLE)
  set(armq_dotprod_flags -march=armv8.2-a+dotprod+noi8mm)
  set(armq_i8mm_flags -march=armv8.2-a+dotprod+i8mm)
  set(armq_sme2_flags ${armq_i8mm_flags}+sme2)
  # kernels/isa/native.hpp says which compilers have it.
  include(CheckCXXSourceCompiles)
  block()
    set(CMAKE_REQUIRED_FLAGS "-std=c++20 ${armq_sme2_flags}")
    set(CMAKE_REQUIRED_INCLUDES ${PROJECT_SOURCE_DIR}/include)
    check_cxx_source_compiles([[
      #include "armq/kernels/isa/sme.hpp"
      int main() { return &armq::detail::sme::enter == nullptr; }]] ARMQ_COMPILER_HAS_SME2)
  endblock()
  if(ARMQ_COMPILER_HAS_SME2)
    list(APPEND armq_isas sme2)
  endif()
endif()

# Compiles `target` for one instruction set, whose name it gets as ARMQ_DISPATCH_ISA.
function(armq_compile_for target isa)
  target_compile_options(${target} PRIVATE ${armq_${isa}_flags} ${ARMQ_KERNEL_FLAGS})
  target_compile_definitions(${target} PRIVATE ARMQ_DISPATCH_ISA=${isa})
endfunction()

# Sets `result` to the instruction sets that this machine can run.
function(armq_host_isas result)
  set(features "")
  if(EXISTS /proc/cpuinfo AND NOT CMAKE_CROSSCOMPILING)
    file(STRINGS /proc/cpuinfo features REGEX "^(flags|Features)" LIMIT_COUNT 1)
    string(REPLACE "_" "" features "${features} ")
    string(REPLACE " asimddp " " dotprod " features "${features}")
    string(REPLACE " asimd " " neon " features "${features}")
  endif()
  set(found portable)
  foreach(isa IN LISTS armq_isas)
    if(features MATCHES " ${isa} ")
      list(APPEND found ${isa})
    endif()
  endforeach()
  set(${result} ${found} PARENT_SCOPE)
endfunction()

list(REMOVE_ITEM armq_isas ${ARMQ_SKIP_ISAS})
if(ARMQ_BEST_ISA_ONLY)
  armq_host_isas(armq_isas)
  list(GET armq_isas -1 armq_isas)
endif()
