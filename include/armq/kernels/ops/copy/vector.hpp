#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "armq/kernels/ops/copy/job.hpp"
#include "armq/kernels/ops/memory.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace simd::ops {

/// A block of a copy.
struct Plane {
  const std::byte* from;
  std::byte* to;
  CopyAxis rows, columns;

  ARMQ_INLINE const std::byte* source(Index row, Index column) const {
    return from + (row * rows.from + column * columns.from);
  }

  ARMQ_INLINE std::byte* target(Index row, Index column) const {
    return to + (row * rows.to + column * columns.to);
  }
};

template <class CopyRun>
ARMQ_INLINE void copy_runs(const Plane plane, CopyRun copy_one) {
  for (Index row = 0; row < plane.rows.extent; ++row)
    for (Index column = 0; column < plane.columns.extent; ++column)
      copy_one(plane.target(row, column), plane.source(row, column));
}

// A perfect shuffle of all the items of several vectors moves item `i` to `2 * i`, modulo the last
// position. So `n` of them transpose a matrix of `2^n` rows, and `n` inverse ones undo that.

template <std::size_t Half>
struct Zip {
  static constexpr std::size_t of(std::size_t i, std::size_t count) {
    return i % 2 * count + (Half * count + i) / 2;
  }
};

template <std::size_t Parity>
struct Unzip {
  static constexpr std::size_t of(std::size_t i, std::size_t) { return 2 * i + Parity; }
};

/// Vectors of 16 bytes, as wider ones shuffle slowly across their halves.
template <class T, Index Count>
struct Deck {
  static constexpr Index width = 16 / sizeof(T);
  Packed<T, width> vectors[std::size_t{Count}];

  template <class Address>
  ARMQ_INLINE static Deck load(Address address) {
    Deck deck;
    ARMQ_UNROLL
    for (Index i = 0; i < Count; ++i) std::memcpy(&deck.vectors[i], address(i), 16);
    return deck;
  }

  template <class Address>
  ARMQ_INLINE void store(Address address) const {
    ARMQ_UNROLL
    for (Index i = 0; i < Count; ++i) std::memcpy(address(i), &vectors[i], 16);
  }

  template <Index Rows>
  ARMQ_INLINE Deck rows_to_columns() const {
    Deck next;
    ARMQ_UNROLL
    for (Index i = 0; i < Count / 2; ++i) {
      next.vectors[2 * i] = shuffle<Zip<0>>(vectors[i], vectors[i + Count / 2]);
      next.vectors[2 * i + 1] = shuffle<Zip<1>>(vectors[i], vectors[i + Count / 2]);
    }
    if constexpr (Rows == 2)
      return next;
    else
      return next.template rows_to_columns<Rows / 2>();
  }

  template <Index Columns>
  ARMQ_INLINE Deck columns_to_rows() const {
    Deck next;
    ARMQ_UNROLL
    for (Index i = 0; i < Count / 2; ++i) {
      next.vectors[i] = shuffle<Unzip<0>>(vectors[2 * i], vectors[2 * i + 1]);
      next.vectors[i + Count / 2] = shuffle<Unzip<1>>(vectors[2 * i], vectors[2 * i + 1]);
    }
    if constexpr (Columns == 2)
      return next;
    else
      return next.template columns_to_rows<Columns / 2>();
  }
};

/// The start of each piece of `size`, with the last one moved back to end with the extent.
template <class Visit>
ARMQ_INLINE void for_each_piece(Index extent, Index size, Visit visit) {
  for (Index at = 0; at < extent; at += size) visit(min(at, extent - size));
}

template <class T>
[[gnu::flatten]] void transpose_squares(const Plane plane) {
  constexpr Index side = 16 / sizeof(T);
  for_each_piece(plane.rows.extent, side, [&](Index row) {
    for_each_piece(plane.columns.extent, side, [&](Index column) {
      Deck<T, side>::load([&](Index i) { return plane.source(row, column + i); })
          .template rows_to_columns<side>()
          .store([&](Index i) { return plane.target(row + i, column); });
    });
  });
}

/// Part `Part` of the pixels of three channels: first from the planes of two, and then from that
/// and the third.
template <std::size_t Part, bool Third>
struct Triples {
  static constexpr std::size_t of(std::size_t i, std::size_t count) {
    const std::size_t pixel = (Part * count + i) / 3, channel = (Part * count + i) % 3;
    if (Third) return channel == 2 ? count + pixel : i;
    return channel % 2 * count + pixel;
  }
};

/// An image's three planes to its pixels, for processors that shuffle bytes freely.
template <class T>
[[gnu::flatten]] void join_three_planes(const Plane plane) {
  using Cards = Deck<T, 3>;
  for_each_piece(plane.rows.extent, Cards::width, [&](Index pixel) {
    const Cards from = Cards::load([&](Index i) { return plane.source(pixel, i); });
    const auto part = [&]<std::size_t Part>() {
      const auto two = shuffle<Triples<Part, false>>(from.vectors[0], from.vectors[1]);
      return shuffle<Triples<Part, true>>(two, from.vectors[2]);
    };
    const Cards joined{{part.template operator()<0>(), part.template operator()<1>(),
                        part.template operator()<2>()}};
    joined.store([&](Index i) { return plane.target(pixel, 0) + i * 16; });
  });
}

/// Between a few planes of channels, and pixels of those channels. False for any other plane.
template <class T, Index Channels>
[[gnu::flatten]] bool transpose_channels(const Plane plane) {
  using Cards = Deck<T, 2 * Channels>;
  constexpr Index pixels = 2 * Cards::width, pixel_bytes = Channels * sizeof(T);
  if (plane.columns.extent == Channels && plane.rows.to == pixel_bytes &&
      plane.rows.extent >= pixels) {
    for_each_piece(plane.rows.extent, pixels, [&](Index pixel) {
      Cards::load([&](Index i) { return plane.source(pixel, i / 2) + i % 2 * 16; })
          .template columns_to_rows<pixels>()
          .store([&](Index i) { return plane.target(pixel, 0) + i * 16; });
    });
    return true;
  }
  if (plane.rows.extent == Channels && plane.columns.from == pixel_bytes &&
      plane.columns.extent >= pixels) {
    for_each_piece(plane.columns.extent, pixels, [&](Index pixel) {
      Cards::load([&](Index i) { return plane.source(0, pixel) + i * 16; })
          .template rows_to_columns<pixels>()
          .store([&](Index i) { return plane.target(i / 2, pixel) + i % 2 * 16; });
    });
    return true;
  }
  return false;
}

/// Copies a plane whose runs have the size of `T`.
template <class T>
void copy_elements(const Plane& plane) {
  constexpr Index size = sizeof(T), side = 16 / size;
  if (plane.rows.from == size && plane.columns.to == size) {
    if (plane.rows.extent >= side && plane.columns.extent >= side)
      return transpose_squares<T>(plane);
    if constexpr (size <= 2 && native_isa != Isa::portable)
      if (plane.columns.extent == 3 && plane.rows.to == 3 * size && plane.rows.extent >= side)
        return join_three_planes<T>(plane);
    if constexpr (side > 2)
      if (transpose_channels<T, 3>(plane) || transpose_channels<T, 2>(plane)) return;
    if constexpr (side > 4)
      if (transpose_channels<T, 4>(plane)) return;
  }
  copy_runs(plane, [](std::byte* to, const std::byte* from) { std::memcpy(to, from, size); });
}

/// A channel shuffle: each item is a pixel, whose channels are dealt out of `Groups` runs. Those
/// planes are too small to be told apart one by one. False for any other job.
template <class T, Index Groups>
[[gnu::flatten]] bool shuffle_channels(const CopyJob& job, Plane plane, Index first, Index last) {
  using Cards = Deck<T, Groups>;
  constexpr Index size = sizeof(T);
  if (job.run != size || plane.columns.extent != Groups || plane.columns.to != size ||
      plane.rows.from != size || plane.rows.to != Groups * size || plane.rows.extent < Cards::width)
    return false;
  const Index from_step = job.from_strides[0], to_step = job.to_strides[0];
  for (; first < last; ++first)
    for_each_piece(plane.rows.extent, Cards::width, [&](Index row) {
      Cards::load([&](Index i) {
        return plane.from + first * from_step + row * size + i * plane.columns.from;
      })
          .template rows_to_columns<Groups>()
          .store(
              [&](Index i) { return plane.to + first * to_step + row * Groups * size + i * 16; });
    });
  return true;
}

template <class Lazy>
void copy(const CopyJob& job, const std::byte* const* inputs, std::byte* output, Index first,
          Index last) {
  if (job.rank == 2 && job.extents[1] == 1) {
    const Plane plane{*inputs + job.from_offset, output + job.to_offset, job.rows, job.columns};
    const auto shuffles = [&]<class T>(T) {
      return shuffle_channels<T, 2>(job, plane, first, last) ||
             shuffle_channels<T, 4>(job, plane, first, last) ||
             shuffle_channels<T, 8>(job, plane, first, last);
    };
    if (shuffles(std::uint8_t{}) || shuffles(std::uint16_t{}) || shuffles(std::uint32_t{})) return;
  }
  for (Odometer item(job.extents, job.rank, first); first < last; ++first, item.advance()) {
    Plane plane{*inputs + (job.from_offset + item.offset(job.from_strides)),
                output + (job.to_offset + item.offset(job.to_strides)), job.rows, job.columns};
    plane.rows.extent = Block::at(item[job.rank - 1], job.rows.extent, job.block_rows).count;
    switch (job.run) {
      case 1: copy_elements<std::uint8_t>(plane); break;
      case 2: copy_elements<std::uint16_t>(plane); break;
      case 4: copy_elements<std::uint32_t>(plane); break;
      case 8: copy_elements<std::uint64_t>(plane); break;
      default: with_run_copier(job.run, [&](auto copy_one) { copy_runs(plane, copy_one); });
    }
  }
}

template <class Lazy>
void fill(const FillJob& job, const std::byte* const*, std::byte* output, Index first, Index last) {
  for (; first < last; ++first)
    fill_run(output + job.offset + first * job.stride, job.pattern, job.run);
}

}  // namespace simd::ops
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
