#pragma once

// Sums of outer products, in ZA. One step adds the product of two vectors of words: the inputs of
// a *strip* of pixels, and the weights of as many channels. So the inputs are first transposed, to
// `[strip][step][pixel]`. The weights lie as for any tile, `[step][channel]`, which suits vectors
// of every length. A strip takes up to four vectors of channels at a time.

#include <cstddef>
#include <cstdint>

#include "armq/kernels/conv/outer_stage.hpp"

#if defined(ARMQ_HAS_SME2)

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

struct Transposition {
  const std::byte* inputs;
  const std::int32_t* pixels;  ///< Offsets into `inputs`.
  Index count;
  const ConvRun *runs, *runs_end;
  std::byte* to;
};

/// Stores the first `steps` columns of the tiles from this one on, and up to three more.
template <int Tile = 0>
ARMQ_INLINE void store_columns_of_tiles(std::byte* to, Index steps) ARMQ_STREAMING {
  const auto columns = static_cast<std::uint32_t>(sme::least(steps, sme::side()));
  for (std::uint32_t column = 0; column < columns; column += 4, to += 16 * sme::side())
    sme::store(svptrue_c32(), to, svread_ver_za32_s32_vg4(Tile, column));
  if constexpr (Tile < 3)
    if (steps > sme::side()) store_columns_of_tiles<Tile + 1>(to, steps - sme::side());
}

/// Each pixel's run goes into a row of ZA, and comes out in columns. What fills up the last strip
/// may be anything.
inline void transpose_runs(const Transposition& __restrict job) ARMQ_STREAMING {
  const Index side = sme::side();
  std::byte* to = job.to;
  for (Index first = 0; first < job.count; first += side) {
    const std::int32_t* pixels = job.pixels + first;
    const auto rows = static_cast<std::uint32_t>(sme::least(side, job.count - first));
    for (const ConvRun* run = job.runs; run != job.runs_end; ++run) {
      for (Index at = run->begin, end = run->end; at < end; at += 16 * side) {
        const Index steps = sme::least((end - at) / 4, 4 * side);
        const std::byte* from = job.inputs + at;
        const svcount_t bytes = svwhilelt_c8_s64(at, end, 4);
#pragma unroll 4
        for (std::uint32_t row = 0; row < rows; ++row) {
          const auto* codes = reinterpret_cast<const std::int8_t*>(from) + pixels[row];
          sme::write_row(row, svreinterpret_s32(svld1_x4(bytes, codes)));
        }
        store_columns_of_tiles(to, steps);
        to += 4 * side * steps;
      }
    }
  }
}

/// For each pixel: `start + inputs * weights`, over some steps of one panel, and then the `stage`.
template <class Input>
struct OuterProduct {
  const std::byte* inputs;  ///< Transposed.
  Index pixels, channels;
  Index all_steps, first_step, steps;
  const std::byte* weights;  ///< Of all the steps.
  Index step_bytes;
  const void* start;              ///< A sum for each channel. Null: integer zeros.
  const std::int32_t* row_terms;  ///< One for each pixel, or null.
  OuterStage<Input> stage;
};

template <Index Depth, Index Width>
ARMQ_INLINE void add_step(svint32_t inputs, sme::Row weights) ARMQ_STREAMING {
  sme::add_outer_product<Depth, 0>(inputs, svget4(weights, 0));
  if constexpr (Width > 1) sme::add_outer_product<Depth, 1>(inputs, svget4(weights, 1));
  if constexpr (Width > 2) sme::add_outer_product<Depth, 2>(inputs, svget4(weights, 2));
  if constexpr (Width > 3) sme::add_outer_product<Depth, 3>(inputs, svget4(weights, 3));
}

template <Index Depth, Index Width>
ARMQ_INLINE void add_steps(const std::byte* inputs, const std::byte* weights, Index step_bytes,
                           Index steps, Index channels) ARMQ_STREAMING {
  const auto of_step = [&](Index step) ARMQ_STREAMING_LAMBDA {
    const auto* from = reinterpret_cast<const std::int8_t*>(weights);
    return svreinterpret_s32(
        svld1_x4(svwhilelt_c8_s64(0, 4 * channels, 4), from + step * step_bytes));
  };
  for (Index left = steps >> 2; left != 0; --left) {
    const sme::Row four = sme::load(svptrue_c32(), inputs);
    add_step<Depth, Width>(svget4(four, 0), of_step(0));
    add_step<Depth, Width>(svget4(four, 1), of_step(1));
    add_step<Depth, Width>(svget4(four, 2), of_step(2));
    add_step<Depth, Width>(svget4(four, 3), of_step(3));
    inputs += 16 * sme::side();
    weights += 4 * step_bytes;
    asm("" : "+r"(inputs), "+r"(weights));  // Or each load gets a pointer of its own.
  }
  for (Index step = 0; step < (steps & 3); ++step, inputs += 4 * sme::side())
    add_step<Depth, Width>(svld1(svptrue_b8(), reinterpret_cast<const std::int32_t*>(inputs)),
                           of_step(step));
}

/// A float sum starts as its bias, so that it rounds as on every other instruction set.
template <Index Depth, class Input>
ARMQ_INLINE void start_sums(const OuterProduct<Input>& product,
                            const ZaStrip& strip) ARMQ_STREAMING {
  const svbool_t all = svptrue_b8();
  if constexpr (Depth > 1) svzero_za();
  if (product.start == nullptr) return;
  const sme::Row start = sme::load(sme::first_words(strip.channels),
                                   static_cast<const std::int32_t*>(product.start) + strip.channel);
  if constexpr (Depth == 1) {
#pragma unroll 4
    for (std::uint32_t row = 0; row < strip.rows; ++row) sme::write_row(row, start);
  } else {
    svaddha_za32_m(0, all, all, svget4(start, 0));
    svaddha_za32_m(1, all, all, svget4(start, 1));
    svaddha_za32_m(2, all, all, svget4(start, 2));
    svaddha_za32_m(3, all, all, svget4(start, 3));
    if (product.row_terms == nullptr) return;
    const svint32_t terms =
        svld1(svwhilelt_b32_u32(0, strip.rows), product.row_terms + strip.pixel);
    svaddva_za32_m(0, all, all, terms);
    svaddva_za32_m(1, all, all, terms);
    svaddva_za32_m(2, all, all, terms);
    svaddva_za32_m(3, all, all, terms);
  }
}

/// Takes all the strips through as few tiles as hold the `channels`.
template <Index Depth, Index Width, class Input>
ARMQ_INLINE void multiply_columns(const OuterProduct<Input>& product, Index channel,
                                  Index channels) ARMQ_STREAMING {
  const Index side = sme::side();
  if constexpr (Width > 1)
    if (channels <= (Width - 1) * side)
      return multiply_columns<Depth, Width - 1>(product, channel, channels);
  const std::byte* inputs = product.inputs + 4 * side * product.first_step;
  const std::byte* weights =
      product.weights + product.first_step * product.step_bytes + 4 * channel;
  for (ZaStrip strip{0, channel, 0, channels}; strip.pixel < product.pixels; strip.pixel += side) {
    strip.rows = static_cast<std::uint32_t>(sme::least(side, product.pixels - strip.pixel));
    start_sums<Depth>(product, strip);
    add_steps<Depth, Width>(inputs, weights, product.step_bytes, product.steps, channels);
    product.stage.finish(strip);
    inputs += 4 * side * product.all_steps;
  }
}

template <Index Depth, class Input>
void multiply_strips(const OuterProduct<Input>& __restrict product) ARMQ_STREAMING {
  const Index most = 4 * sme::side();
  for (Index channel = 0; channel < product.channels; channel += most)
    multiply_columns<Depth, 4>(product, channel, sme::least(most, product.channels - channel));
}

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail

#endif
