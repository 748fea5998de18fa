#pragma once

// Names the best instruction set that the compiler's flags allow, its hooks and its tile. Define
// ARMQ_PORTABLE to take the portable one whatever the flags, or ARMQ_NO_SIMD to take it in plain
// C++, without xsimd.
//
// Code that depends on the choice goes in `inline namespace ARMQ_ISA_NAMESPACE`, and calls no
// function from outside it at run time, not even `std::min`. The linker keeps one copy of such a
// function for the whole program, and might keep the one with instructions that others lack.

#include "armq/kernels/isa/isa.hpp"

#if defined(ARMQ_NO_SIMD) || !(defined(__SSE2__) || defined(__AARCH64EL__))
#define ARMQ_ISA portable
#define ARMQ_ISA_NAMESPACE isa_plain
#define ARMQ_ISA_HEADER "armq/kernels/isa/portable.hpp"
#elif defined(__AARCH64EL__)
#if defined(ARMQ_PORTABLE)  // Every processor has NEON, so only the tiles differ from `neon`'s.
#define ARMQ_ISA portable
#define ARMQ_ISA_NAMESPACE isa_portable
#elif defined(__ARM_FEATURE_DOTPROD) && defined(__ARM_FEATURE_MATMUL_INT8)
// GCC's SME2 brings SVE with it, which Apple's processors have only in streaming mode.
#if defined(__ARM_FEATURE_SME2) && defined(__clang__) && \
    __clang_major__ >= (defined(__apple_build_version__) ? 17 : 19)
#define ARMQ_ISA sme2
#define ARMQ_ISA_NAMESPACE isa_sme2
#define ARMQ_HAS_SME2
#else
#define ARMQ_ISA i8mm
#define ARMQ_ISA_NAMESPACE isa_i8mm
#endif
#define ARMQ_TILE MatrixTile
#define ARMQ_TILE_HEADER "armq/kernels/isa/matrix_tile.hpp"
#elif defined(__ARM_FEATURE_DOTPROD)
#define ARMQ_ISA dotprod
#define ARMQ_ISA_NAMESPACE isa_dotprod
#else
#define ARMQ_ISA neon
#define ARMQ_ISA_NAMESPACE isa_neon
#endif
#define ARMQ_ISA_HEADER "armq/kernels/isa/neon.hpp"
#define ARMQ_XSIMD_ARCH xsimd::neon64
#define ARMQ_HAS_NEON
#if !defined(ARMQ_TILE)
#define ARMQ_TILE LaneTile
#define ARMQ_TILE_HEADER "armq/kernels/isa/lane_tile.hpp"
#endif
#elif defined(ARMQ_PORTABLE) || !(defined(__x86_64__) && defined(__AVX2__) && defined(__FMA__))
#define ARMQ_ISA portable
#define ARMQ_ISA_NAMESPACE isa_portable
#define ARMQ_ISA_HEADER "armq/kernels/isa/portable.hpp"
#define ARMQ_XSIMD_ARCH xsimd::sse2
#elif defined(__AVX512VNNI__) && defined(__AVX512BW__) && defined(__AVX512DQ__) && \
    defined(__AVX512CD__) && defined(__AVX512VL__)
#define ARMQ_ISA avx512vnni
#define ARMQ_ISA_NAMESPACE isa_avx512vnni
#define ARMQ_ISA_HEADER "armq/kernels/isa/avx512vnni.hpp"
#define ARMQ_XSIMD_ARCH xsimd::avx512bw
#define ARMQ_HAS_AVX512VNNI
#elif defined(__AVXVNNI__)
#define ARMQ_ISA avxvnni
#define ARMQ_ISA_NAMESPACE isa_avxvnni
#define ARMQ_ISA_HEADER "armq/kernels/isa/avx2.hpp"
#define ARMQ_XSIMD_ARCH xsimd::fma3<xsimd::avx2>
#define ARMQ_HAS_AVX2
#else
#define ARMQ_ISA avx2
#define ARMQ_ISA_NAMESPACE isa_avx2
#define ARMQ_ISA_HEADER "armq/kernels/isa/avx2.hpp"
#define ARMQ_XSIMD_ARCH xsimd::fma3<xsimd::avx2>
#define ARMQ_HAS_AVX2
#endif

#if !defined(ARMQ_TILE)
#define ARMQ_TILE BroadcastTile
#define ARMQ_TILE_HEADER "armq/kernels/isa/register_tile.hpp"
#endif

/// For the small steps of a kernel, whose vectors must stay in registers.
#if defined(__OPTIMIZE__)
#define ARMQ_INLINE [[gnu::always_inline]] inline
#else
#define ARMQ_INLINE inline
#endif

/// For a loop that is compiled on its own, with all that it calls inside it.
#define ARMQ_KERNEL [[gnu::noinline, gnu::flatten]]

/// Unrolls a loop over a register tile, so that its array becomes registers.
#define ARMQ_UNROLL _Pragma("GCC unroll 32")

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {

inline constexpr Isa native_isa = Isa::ARMQ_ISA;

}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
