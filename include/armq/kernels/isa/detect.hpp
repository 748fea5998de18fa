#pragma once

#include "armq/kernels/isa/isa.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace armq::detail {

#if defined(__x86_64__)

/// `__builtin_cpu_supports` also asks whether the system saves the registers, but Clang 16 has
/// no name for AVX-VNNI in it.
inline bool x86_runs(Isa isa) {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return false;
  if (isa == Isa::avxvnni) {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) != 0 && (eax & (1U << 4)) != 0;
  }
  if (isa == Isa::avx512vnni) {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
  }
  return isa == Isa::avx2;
}

#endif

/// Whether this processor has the instructions.
inline bool processor_runs(Isa isa) {
  if (isa == Isa::reference || isa == Isa::portable) return true;
#if defined(__x86_64__)
  return x86_runs(isa);
#else
  return false;
#endif
}

}  // namespace armq::detail
