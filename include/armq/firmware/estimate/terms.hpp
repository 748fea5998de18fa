#pragma once

// The things that the estimate counts, and the instructions that each takes.
// scripts/measure/firmware_costs.py fits the numbers to QEMU's counts, and writes them here.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "armq/core/rounding.hpp"
#include "armq/core/shape.hpp"
#include "armq/kernels/isa/isa.hpp"

namespace armq::detail::firmware {

struct TermCost {
  std::string_view name;
  double helium, portable;
};

// clang-format off
inline constexpr TermCost term_costs[] = {
    {"step", 0, 1.62},
    {"bands", 0.8, 0.7},
    {"conv", 233, 245},
    {"conv_pixel", 62.7, 65.4},
    {"conv_block", 9.21, 27.6},
    {"conv_block_wide", 50, 55},
    {"conv_products", 10, 23},
    {"conv_products_int16", 10, 24},
    {"conv_nibbles", 4, 7},
    {"conv_pixel_float", 134, 47.7},
    {"conv_block_float", 5.16, 25.6},
    {"conv_products_float", 2.54, 12},
    {"conv_offset_input", 4, 4},
    {"conv_offset_output", 4, 4},
    {"patch", 71, 69},
    {"patch_run", 8.67, 20},
    {"patch_vector", 1.92, 11.3},
    {"patch_byte", 0, 3.23},
    {"patch_border", 65.3, 63.4},
    {"depthwise_pixel", 115, 95.8},
    {"depthwise_border", 16.4, 28.9},
    {"depthwise_border_tap", 0, 3.05},
    {"depthwise_block", 13.8, 31.4},
    {"depthwise_products", 10, 11.3},
    {"depthwise_block_float", 16, 65.6},
    {"depthwise_products_float", 7.3, 35.8},
    {"finish_vector", 12.6, 17.9},
    {"finish_ragged", 34.4, 0},
    {"finish_clamp", 0.088, 6.33},
    {"finish_raise", 0.068, 6.33},
    {"finish_sign", 5.08, 4.56},
    {"finish_wide", 36.4, 44.4},
    {"finish_sum", 3.09, 11.8},
    {"finish_float", 11.8, 9.45},
    {"finish_table", 4.51, 3.57},
    {"residual_vector", 54.8, 62.7},
    {"residual_element", 50, 70},
    {"chain_row", 11.1, 11.6},
    {"chain_stream", 0.655, 0.951},
    {"move", 0.973, 0.924},
    {"lanes_link", 0.536, 0.57},
    {"lanes_look", 0.522, 1.57},
    {"lanes_interpolate", 9, 9},
    {"lanes_scale", 4.32, 4.77},
    {"lanes_rescale", 4.29, 10.3},
    {"scalar_link", 0.364, 1.8},
    {"scalar_rescale", 20.8, 1.22},
    {"float_link", 4.21, 4.98},
    {"function", 106, 129},
    {"root", 83.3, 3090},
    {"double_step", 30, 200},
    {"double_tanh", 298, 10200},
    {"double_series", 384, 10700},
    {"quantize", 29, 104},
    {"dequantize", 4.47, 2.29},
    {"pool_pixel", 0, 1.97},
    {"pool_row", 0, 0},
    {"pool_tap", 4.35, 4.87},
    {"float_extreme", 16.1, 17.8},
    {"float_reduction", 2.74, 1.77},
    {"float_term", 4.86, 5.6},
    {"reduce_result", 2.66, 5.8},
    {"reduce_term", 3.31, 3.1},
    {"argmax_term", 9.46, 10.6},
    {"matmul_float", 2.7, 4},
    {"matmul_sum", 7, 8},
    {"matmul_products", 2.7, 7},
    {"packed_weight", 5, 5},
    {"packed_product", 2, 2},
    {"softmax_row", 88.7, 67.7},
    {"softmax_int8", 36.3, 35.2},
    {"softmax_int16", 33, 50},
    {"softmax_float_row", 94.9, 86.4},
    {"softmax_float", 137, 147},
    {"norm_set", 300, 300},
    {"norm_codes", 20, 25},
    {"norm_float", 53.9, 54.9},
    {"copy_element", 1.14, 4.21},
    {"copy_run", 5.62, 2.8},
    {"copy_vector", 2.58, 10.1},
    {"ring_byte", 4, 3.79},
    {"fill_vector", 2.06, 7.7},
    {"ring_row", 13.4, 17.4},
    {"ring_word", 2.86, 2.67},
    {"index", 9.21, 7.02},
    {"resize_pixel", 20.8, 25.7},
    {"blend_pixel", 38.7, 43.1},
    {"blend_vector", 8.7, 8.22},
    {"blend_float", 128, 122},
    {"guard_element", 9.99, 10},
    {"routine_work", 10, 10},
    {"pack_byte", 20, 20},
};
// clang-format on

/// A position in `term_costs`, given by name. A wrong name does not compile.
struct Term {
  std::size_t position = 0;

  consteval Term(const char* name) {
    while (term_costs[position].name != name) ++position;
  }
};

/// How often a step does each thing.
class Tally {
 public:
  constexpr void add(Term term, double count) { counts_[term.position] += math::unfused(count); }

  constexpr void repeat(double times) {
    for (double& count : counts_) count *= times;
  }

  constexpr std::int64_t instructions(Isa isa) const {
    double sum = 0;
    for (std::size_t i = 0; i < counts_.size(); ++i)
      sum += math::unfused(counts_[i] *
                           (isa == Isa::helium ? term_costs[i].helium : term_costs[i].portable));
    return math::saturate(math::round_even(sum), 0, most_instructions);
  }

  /// Calls `visit(name, count)` for each term that occurs.
  template <class Visitor>
  constexpr void for_each(const Visitor& visit) const {
    for (std::size_t i = 0; i < counts_.size(); ++i)
      if (counts_[i] != 0) visit(term_costs[i].name, counts_[i]);
  }

  static constexpr std::int64_t most_instructions = std::int64_t{1} << 60;

 private:
  std::array<double, std::size(term_costs)> counts_{};
};

constexpr Index lanes_of(Isa isa) { return isa == Isa::helium ? 4 : 1; }
constexpr Index vectors_in(Index count, Isa isa) { return ceil_div(count, lanes_of(isa)); }

/// The product of extents, which need not fit in an `Index`.
template <class... Extents>
constexpr double times(Extents... extents) {
  return (1.0 * ... * static_cast<double>(extents));
}

}  // namespace armq::detail::firmware
