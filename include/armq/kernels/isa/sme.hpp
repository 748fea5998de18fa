#pragma once

// The hooks of `sme2`: the way into streaming mode, and rows of four streaming vectors. Nothing
// here or above depends on their length. All else on `sme2` is `i8mm`.
//
// Streaming mode has no NEON, so an `ARMQ_STREAMING` function calls only its like. It copies no
// struct either, as that may call `memcpy`. Either fault makes the compiler call the support
// routines of the SME ABI, which older runtime libraries lack.

#include <cstddef>
#include <cstdint>

#include "armq/kernels/isa/native.hpp"

#if defined(ARMQ_HAS_SME2)

#include <arm_sme.h>

#define ARMQ_STREAMING __arm_streaming __arm_inout("za")

/// Vectors stay in registers only if all is inlined, and `flatten` does not reach through lambdas.
#define ARMQ_STREAMING_LAMBDA __attribute__((always_inline)) ARMQ_STREAMING

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace sme {

/// What `__arm_locally_streaming` and `__arm_new("za")` do, without those routines. A change of
/// mode zeroes the vector registers and sets the flags of FPSR. A caller may have left its ZA to be
/// saved lazily, in the buffer that TPIDR2 describes.
[[gnu::naked, gnu::noinline]] inline void enter(const void* /*job*/, void (* /*function*/)()) {
  asm(R"(
      stp x29, x30, [sp, #-96]!
      mov x29, sp
      mrs x9, fpsr
      str x9, [sp, #16]
      stp d8, d9, [sp, #32]
      stp d10, d11, [sp, #48]
      stp d12, d13, [sp, #64]
      stp d14, d15, [sp, #80]
      mrs x9, tpidr2_el0
      cbz x9, 3f
      ldr x10, [x9]
      ldrh w11, [x9, #8]
      cbz x10, 2f
      mov w12, #0
  1:  cmp w12, w11
      b.hs 2f
      str za[w12, 0], [x10]
      addsvl x10, x10, #1
      add w12, w12, #1
      b 1b
  2:  msr tpidr2_el0, xzr
  3:  smstart
      blr x1
      smstop
      ldp d8, d9, [sp, #32]
      ldp d10, d11, [sp, #48]
      ldp d12, d13, [sp, #64]
      ldp d14, d15, [sp, #80]
      ldr x9, [sp, #16]
      msr fpsr, x9
      ldp x29, x30, [sp], #96
      ret)");
}

/// Calls `function(job)` in streaming mode, with ZA to itself.
template <class Job>
void stream(void (*function)(const Job&) ARMQ_STREAMING, const Job& job) {
  enter(&job, reinterpret_cast<void (*)()>(function));
}

/// ZA is four square tiles of 32-bit words. This is their side, and the words in a vector.
ARMQ_INLINE Index side() ARMQ_STREAMING { return static_cast<Index>(svcntw()); }

ARMQ_INLINE Index least(Index a, Index b) ARMQ_STREAMING { return a < b ? a : b; }

/// Four vectors of words: one row through all the tiles.
using Row = svint32x4_t;

/// Applies `operation` to the first vectors of the `rows`, then to the second, and so on.
template <class Operation, class... Rows>
ARMQ_INLINE auto each(const Operation& operation, Rows... rows) ARMQ_STREAMING {
  return svcreate4(operation(svget4(rows, 0)...), operation(svget4(rows, 1)...),
                   operation(svget4(rows, 2)...), operation(svget4(rows, 3)...));
}

/// The first `count` words of a row.
ARMQ_INLINE svcount_t first_words(Index count) ARMQ_STREAMING {
  return svwhilelt_c32_s64(0, count, 4);
}

ARMQ_INLINE svbool_t first_bytes(Index count) ARMQ_STREAMING { return svwhilelt_b8_s64(0, count); }

/// The other words are zero, and their memory is not touched.
ARMQ_INLINE Row load(svcount_t words, const void* from) ARMQ_STREAMING {
  return svld1_x4(words, static_cast<const std::int32_t*>(from));
}

ARMQ_INLINE void store(svcount_t words, void* to, Row row) ARMQ_STREAMING {
  svst1(words, static_cast<std::int32_t*>(to), row);
}

// Seen as bytes, ZA is one tile, in which the rows of the four take turns.
ARMQ_INLINE Row read_row(std::uint32_t row) ARMQ_STREAMING {
  return svreinterpret_s32(svread_hor_za8_s8_vg4(0, 4 * row));
}

ARMQ_INLINE void write_row(std::uint32_t row, Row words) ARMQ_STREAMING {
  svwrite_hor_za8_s8_vg4(0, 4 * row, svreinterpret_s8(words));
}

/// Adds to each sum of a tile the dot of a word of `rows` and a word of `columns`. A word holds
/// `Depth` numbers: a float, two int16 or four int8.
template <Index Depth, int Tile>
ARMQ_INLINE void add_outer_product(svint32_t rows, svint32_t columns) ARMQ_STREAMING {
  const svbool_t all = svptrue_b8();
  if constexpr (Depth == 1)
    svmopa_za32_m(Tile, all, all, svreinterpret_f32(rows), svreinterpret_f32(columns));
  else if constexpr (Depth == 2)
    svmopa_za32_m(Tile, all, all, svreinterpret_s16(rows), svreinterpret_s16(columns));
  else
    svmopa_za32_m(Tile, all, all, svreinterpret_s8(rows), svreinterpret_s8(columns));
}

/// The first `count` codes of a row, as they lie in memory. Narrowing holds them in a range.
template <class Code>
struct Codes;

template <>
struct Codes<std::int8_t> {
  Index count;
  std::int32_t min, max;

  ARMQ_INLINE Row load(const std::int8_t* from) const ARMQ_STREAMING {
    return svunpk_s32_s16_x4(svunpk_s16_s8_x2(svld1(first_bytes(count), from)));
  }

  ARMQ_INLINE svint8_t narrow(Row row) const ARMQ_STREAMING {
    return svclamp(svqcvt_s8(row), svdup_s8(static_cast<std::int8_t>(min)),
                   svdup_s8(static_cast<std::int8_t>(max)));
  }

  ARMQ_INLINE void store(std::int8_t* to, svint8_t codes) const ARMQ_STREAMING {
    svst1(first_bytes(count), to, codes);
  }
};

template <>
struct Codes<std::int16_t> {
  Index count;
  std::int32_t min, max;

  ARMQ_INLINE Row load(const std::int16_t* from) const ARMQ_STREAMING {
    return svunpk_s32_s16_x4(svld1_x2(svwhilelt_c16_s64(0, count, 2), from));
  }

  ARMQ_INLINE svint16x2_t narrow(Row row) const ARMQ_STREAMING {
    return svclamp(svcreate2(svqcvt_s16(svcreate2(svget4(row, 0), svget4(row, 1))),
                             svqcvt_s16(svcreate2(svget4(row, 2), svget4(row, 3)))),
                   svdup_s16(static_cast<std::int16_t>(min)),
                   svdup_s16(static_cast<std::int16_t>(max)));
  }

  ARMQ_INLINE void store(std::int16_t* to, svint16x2_t codes) const ARMQ_STREAMING {
    svst1(svwhilelt_c16_s64(0, count, 2), to, codes);
  }
};

/// Looks codes up in a table of 256 entries, four vectors of it at a time. Where those are longer
/// than the table their indices wrap, so the first vector has the last word.
ARMQ_INLINE svint8_t look_up(const std::int8_t* table, svint8_t codes) ARMQ_STREAMING {
  const Index length = 4 * side();
  const svbool_t all = svptrue_b8();
  const svuint8_t step = svdup_u8(static_cast<std::uint8_t>(length));
  svint8_t found = codes;
  for (Index at = 0; at < 256; at += 4 * length) {
    const svint8x4_t entries = svld1_x4(svwhilelt_c8_s64(at, 256, 4), table + at);
    const svuint8_t first =
        svadd_x(all, svreinterpret_u8(codes), static_cast<std::uint8_t>(128 - at));
    const svuint8_t second = svsub_x(all, first, step), third = svsub_x(all, second, step);
    found = svtbx(found, svget4(entries, 3), svsub_x(all, third, step));
    found = svtbx(found, svget4(entries, 2), third);
    found = svtbx(found, svget4(entries, 1), second);
    found = svtbx(found, svget4(entries, 0), first);
  }
  return found;
}

}  // namespace sme
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail

#endif
