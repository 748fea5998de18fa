#pragma once

#include <cstdint>

#include "armq/kernels/isa/isa.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#elif defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>

#include <cstddef>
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

#elif defined(__aarch64__)

inline bool aarch64_runs(Isa isa) {
  // Where the system cannot be asked, only what the compiler's flags promise counts.
  bool has_dot = false, has_matrices = false, has_sme2 = false;
#if defined(__ARM_FEATURE_DOTPROD)
  has_dot = true;
#endif
#if defined(__ARM_FEATURE_MATMUL_INT8)
  has_matrices = true;
#endif
#if defined(__ARM_FEATURE_SME2)
  has_sme2 = true;
#endif
#if defined(__linux__)
  // Old headers lack these bits.
  constexpr std::uint64_t asimddp = 1 << 20, i8mm = 1 << 13, sme2 = std::uint64_t{1} << 37;
  has_dot |= (getauxval(AT_HWCAP) & asimddp) != 0;
  has_matrices |= (getauxval(AT_HWCAP2) & i8mm) != 0;
  has_sme2 |= (getauxval(AT_HWCAP2) & sme2) != 0;
#elif defined(__APPLE__)
  const auto has = [](const char* feature) {
    int value = 0;
    std::size_t size = sizeof value;
    return sysctlbyname(feature, &value, &size, nullptr, 0) == 0 && value != 0;
  };
  has_dot |= has("hw.optional.arm.FEAT_DotProd");
  has_matrices |= has("hw.optional.arm.FEAT_I8MM");
  has_sme2 |= has("hw.optional.arm.FEAT_SME2");
#endif
  if (isa == Isa::sme2) return has_dot && has_matrices && has_sme2;
  if (isa == Isa::i8mm) return has_dot && has_matrices;
  return isa == Isa::neon || (isa == Isa::dotprod && has_dot);
}

#endif

/// Whether this processor has the instructions.
inline bool processor_runs(Isa isa) {
  if (isa == Isa::reference || isa == Isa::portable) return true;
#if defined(__x86_64__)
  return x86_runs(isa);
#elif defined(__aarch64__)
  return aarch64_runs(isa);
#else
  return false;
#endif
}

}  // namespace armq::detail
