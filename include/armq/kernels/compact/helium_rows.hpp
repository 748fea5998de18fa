#pragma once

// Helium's hooks that copy, fold and multiply rows. See plain.hpp.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "armq/kernels/compact/helium_lanes.hpp"
#include "armq/kernels/compact/loops.hpp"
#include "armq/kernels/compact/plain.hpp"

#if defined(ARMQ_HAS_HELIUM)

namespace armq::detail::compact {

struct HeliumRows : Plain<Isa::helium, true> {
  template <class T>
  ARMQ_FOLDED static void copy(T* to, const T* from, Index count) {
    asm volatile("wlstp.8 lr, %[bytes], 2f\n"
                 "1: vldrb.8 q0, [%[from]], #16\n"
                 "vstrb.8 q0, [%[to]], #16\n"
                 "letp lr, 1b\n"
                 "2:"
                 : [to] "+&r"(to), [from] "+&r"(from)
                 : [bytes] "r"(count * Index{sizeof(T)})
                 : "q0", "lr", "memory");
  }

  template <class T>
  ARMQ_FOLDED static void fill(T* to, T value, Index count) {
    using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, T>;
    using Unsigned = std::make_unsigned_t<Bits>;
    constexpr std::uint32_t ones = UINT32_MAX / std::numeric_limits<Unsigned>::max();
    asm volatile(
        "vdup.32 q0, %[pattern]\n"
        "dlstp.8 lr, %[bytes]\n"
        "1: vstrb.8 q0, [%[to]], #16\n"
        "letp lr, 1b"
        : [to] "+&r"(to)
        : [pattern] "r"(std::bit_cast<Unsigned>(value) * ones), [bytes] "r"(count *
                                                                            Index{sizeof(T)})
        : "q0", "lr", "memory");
  }

  /// A short run goes in pieces of one size, of which the last may overlap.
  template <Index Bytes>
  ARMQ_FOLDED static void copy_run(std::byte* to, const std::byte* from) {
    if constexpr (Bytes > 64) return copy(to, from, Bytes);
    constexpr Index piece = Bytes >= 16 ? 16 : Bytes >= 8 ? 8 : Bytes >= 4 ? 4 : 1;
    unrolled<(Bytes > 64 ? 0 : ceil_div(Bytes, piece))>([&](Index i) ARMQ_FOLDED {
      const Index at = std::min(i * piece, Bytes - piece);
      const auto* const in = reinterpret_cast<const std::uint8_t*>(from + at);
      auto* const out = reinterpret_cast<std::uint8_t*>(to + at);
      if constexpr (piece == 16) vstrbq_u8(out, vldrbq_u8(in));
      if constexpr (piece == 8) vstrbq_u16(out, vldrbq_u16(in));
      if constexpr (piece == 4) vstrbq_u32(out, vldrbq_u32(in));
      if constexpr (piece == 1) *out = *in;
    });
  }

  // clang-format off
#define ARMQ_STRIDED(move)                                                                        \
  asm volatile(                                                                                   \
      "dlstp.%c[bits] lr, %[count]\n"                                                             \
      "1:" move "\n"                                                                              \
      "add %[strided], %[leap]\n"                                                                 \
      "letp lr, 1b"                                                                               \
      : [dense] "+&l"(dense), [strided] "+&r"(strided)                                            \
      : [count] "r"(count), [offsets] "w"(offsets), [leap] "r"(lanes * stride),                   \
        [bits] "i"(128 / lanes), [step] "i"(lanes * Bytes)                                        \
      : "q0", "lr", "memory")

#define ARMQ_GATHER_OR_SCATTER(size)                                                              \
  if constexpr (To == Bytes)                                                                      \
    ARMQ_STRIDED("vldr" size ".u%c[bits] q0, [%[strided], %q[offsets]]\n"                         \
                 "vstr" size ".%c[bits] q0, [%[dense]], #%c[step]");                              \
  else                                                                                            \
    ARMQ_STRIDED("vldr" size ".u%c[bits] q0, [%[dense]], #%c[step]\n"                             \
                 "vstr" size ".%c[bits] q0, [%[strided], %q[offsets]]")
  // clang-format on

  /// Gathers or scatters, with the narrowest lanes that hold the offsets.
  template <Index Bytes, Index To, Index From>
  ARMQ_FOLDED static bool copy_runs(std::byte* to, const std::byte* from, Index count) {
    constexpr Index stride = To == Bytes ? From : To;
    if constexpr (Bytes > 4 || Bytes == 3 || (To != Bytes && From != Bytes) ||
                  stride % Bytes != 0) {
      return false;
    } else {
      auto dense = reinterpret_cast<std::uintptr_t>(To == Bytes ? to : from);
      auto strided = reinterpret_cast<std::uintptr_t>(To == Bytes ? from : to);
      if ((dense | strided) % Bytes != 0) return false;
      constexpr Index fitting = stride < 0 || stride > UINT16_MAX / 7 ? 4 : stride > 17 ? 8 : 16;
      constexpr Index lanes = std::min(fitting, 16 / Bytes);
      const auto offsets = multiples<lanes>(static_cast<std::uint32_t>(stride));
      if constexpr (Bytes == 1) {
        ARMQ_GATHER_OR_SCATTER("b");
      } else if constexpr (Bytes == 2) {
        ARMQ_GATHER_OR_SCATTER("h");
      } else {
        ARMQ_GATHER_OR_SCATTER("w");
      }
      return true;
    }
  }

#undef ARMQ_STRIDED
#undef ARMQ_GATHER_OR_SCATTER

  template <Reduction How, Index Count, class T>
  ARMQ_FOLDED static std::int32_t fold_row(const T* row) {
    constexpr Index lanes = 16 / sizeof(T);
    if constexpr (How == Reduction::sum) {
      std::int32_t sum = 0;
      for_each_load<T, Count, 4>([&](auto load) ARMQ_FOLDED { sum = vaddvaq(sum, load(row)); });
      return sum;
    } else if constexpr (Count < lanes) {
      const auto values = vld1q_z(row, first<T>(Count));
      return How == Reduction::min ? vminvq_p(*row, values, first<T>(Count))
                                   : vmaxvq_p(*row, values, first<T>(Count));
    } else {
      const T any = *row;
      auto held = vld1q(row + Count - lanes);
      for_each_load<T, (Count - 1) / lanes * lanes, 4>([&](auto load) ARMQ_FOLDED {
        held = How == Reduction::min ? vminq(held, load(row)) : vmaxq(held, load(row));
      });
      return How == Reduction::min ? vminvq(any, held) : vmaxvq(any, held);
    }
  }

  /// In assembly, as GCC 12 makes no loop that is tail-predicated.
  template <Index Depth, Index Width>
  ARMQ_FOLDED static RowProducts<std::int8_t> multiply_rows(const std::int8_t* row,
                                                            const std::int8_t* others) {
    std::int32_t s0, s1, s2, s3, sum = Depth;
    const auto other = [others](Index i) { return others + std::min(i, Width - 1) * Depth; };
    const std::int8_t *p0 = other(0), *p1 = other(1), *p2 = other(2), *p3 = other(3);
    // clang-format off
#define ARMQ_IF_WIDER(i, text) ".if %c[width] > " #i "\n" text "\n.endif\n"
#define ARMQ_DOT(i) ARMQ_IF_WIDER(i, "vldrb.8 q1, [%[p" #i "]], #16\n vmladava.s8 %[s" #i "], q0, q1")
    asm volatile(
        "dlstp.8 lr, %[sum]\n"
        "movs %[sum], #0\n movs %[s0], #0\n movs %[s1], #0\n movs %[s2], #0\n movs %[s3], #0\n"
        "1: vldrb.8 q0, [%[row]], #16\n"
        "vaddva.s8 %[sum], q0\n"
        ARMQ_DOT(0) ARMQ_DOT(1) ARMQ_DOT(2) ARMQ_DOT(3)
        "letp lr, 1b"
        : [s0] "=&Te"(s0), [s1] "=&Te"(s1), [s2] "=&Te"(s2), [s3] "=&Te"(s3), [sum] "+&Te"(sum),
          [row] "+&r"(row), [p0] "+&r"(p0), [p1] "+&r"(p1), [p2] "+&r"(p2), [p3] "+&r"(p3)
        : [width] "i"(Width)
        : "q0", "q1", "lr", "cc", "memory");
#undef ARMQ_IF_WIDER
#undef ARMQ_DOT
    // clang-format on
    return {{s0, s1, s2, s3}, sum};
  }

  template <Index Depth, Index Width>
  ARMQ_FOLDED static RowProducts<std::int16_t> multiply_rows(const std::int16_t* row,
                                                             const std::int16_t* others) {
    std::int64_t s0 = 0, s1 = 0;
    const std::int16_t* second = others + Depth;
    for_each_load<std::int16_t, Depth, 2>([&](auto load) ARMQ_FOLDED {
      const int16x8_t ours = load(row);
      s0 = vmlaldavaq_s16(s0, ours, load(others));
      if constexpr (Width > 1) s1 = vmlaldavaq_s16(s1, ours, load(second));
    });
    return {{s0, s1}, 0};
  }

 private:
  template <Index Lanes>
  ARMQ_FOLDED static auto multiples(std::uint32_t of) {
    if constexpr (Lanes == 16)
      return vmulq_n_u8(vidupq_n_u8(0, 1), static_cast<std::uint8_t>(of));
    else if constexpr (Lanes == 8)
      return vmulq_n_u16(vidupq_n_u16(0, 1), static_cast<std::uint16_t>(of));
    else
      return vmulq_n_u32(vidupq_n_u32(0, 1), of);
  }

  template <class T>
  ARMQ_FOLDED static mve_pred16_t first(std::uint32_t count) {
    return sizeof(T) == 1 ? vctp8q(count) : sizeof(T) == 2 ? vctp16q(count) : vctp32q(count);
  }

  /// Calls `visit(load)` for each vector of `Count` elements, `Unroll` in a trip. `load(pointer)`
  /// moves its pointer on, and gives zeros past the end.
  template <class T, Index Count, Index Unroll, class Visitor>
  ARMQ_FOLDED static void for_each_load(Visitor visit) {
    constexpr Index lanes = 16 / sizeof(T), vectors = Count / lanes;
    const auto visit_whole = [&](Index) ARMQ_FOLDED {
      visit([](const T*& from) ARMQ_FOLDED {
        const auto values = vld1q(from);
        if constexpr (vectors < 2 * Unroll)
          from += lanes;
        else
          advance(from, lanes);
        return values;
      });
    };
    if constexpr (vectors >= Unroll)
      for_count(vectors / Unroll, [&]() ARMQ_FOLDED { unrolled<Unroll>(visit_whole); });
    unrolled<vectors % Unroll>(visit_whole);
    if constexpr (Count % lanes != 0)
      visit([](const T* from) ARMQ_FOLDED { return vld1q_z(from, first<T>(Count % lanes)); });
  }
};

}  // namespace armq::detail::compact

#endif
