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
#pragma GCC unroll 4
    for (Index next = 0; next < Bytes; next += piece) {
      const Index at = std::min(next, Bytes - piece);
      const auto* const in = reinterpret_cast<const std::uint8_t*>(from + at);
      auto* const out = reinterpret_cast<std::uint8_t*>(to + at);
      if constexpr (piece == 16) vstrbq_u8(out, vldrbq_u8(in));
      if constexpr (piece == 8) vstrbq_u16(out, vldrbq_u16(in));
      if constexpr (piece == 4) vstrbq_u32(out, vldrbq_u32(in));
      if constexpr (piece == 1) *out = *in;
    }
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

  template <Index Depth, Index Width, class T>
  ARMQ_FOLDED static RowProducts<T> multiply_rows(const T* row, const T* others) {
    reference::AccumulatorOf<T> held[Width] = {};  // GCC would keep the result's in memory.
    std::int32_t sum = 0;
    const T* next[Width];
#pragma GCC unroll 4
    for (Index i = 0; i < Width; ++i) {
      next[i] = others;
      advance(others, Depth);
    }
    for_each_load<T, Depth, 2>([&](auto load) ARMQ_FOLDED {
      const auto ours = load(row);
      if constexpr (sizeof(T) == 1) sum = vaddvaq_s8(sum, ours);
#pragma GCC unroll 4
      for (Index i = 0; i < Width; ++i) {
        if constexpr (sizeof(T) == 1)
          held[i] = vmladavaq_s8(held[i], ours, load(next[i]));
        else
          held[i] = vmlaldavaq_s16(held[i], ours, load(next[i]));
      }
    });
    RowProducts<T> made{{}, sum};
#pragma GCC unroll 4
    for (Index i = 0; i < Width; ++i) made.with[i] = held[i];
    return made;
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
    const auto visit_whole = [&](Index times) ARMQ_FOLDED {
#pragma GCC unroll 4
      for (Index i = 0; i < times; ++i)
        visit([](const T*& from) ARMQ_FOLDED {
          const auto values = vld1q(from);
          if constexpr (vectors < 2 * Unroll) from += lanes;
          if constexpr (vectors >= 2 * Unroll) advance(from, lanes);
          return values;
        });
    };
    if constexpr (vectors >= Unroll)
      for_count(vectors / Unroll, [&]() ARMQ_FOLDED { visit_whole(Unroll); });
    visit_whole(vectors % Unroll);
    if constexpr (Count % lanes != 0)
      visit([](const T* from) ARMQ_FOLDED { return vld1q_z(from, first<T>(Count % lanes)); });
  }
};

}  // namespace armq::detail::compact

#endif
