#pragma once

#include <boost/mp11/algorithm.hpp>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "armq/kernels/conv/layer.hpp"
#include "armq/kernels/isa/isa.hpp"

namespace armq::detail {

/// What one 32-bit lane multiplies in one step.
enum class DotKind : std::uint8_t {
  floats,
  pairs,       ///< Two int16 inputs by two int16 weights.
  byte_pairs,  ///< The same, with weights kept as int8: half the memory, and a step to widen them.
  quads,       ///< Four uint8 inputs by four int8 weights.
  picks,       ///< The same, but each lane picks its own inputs. See pick_order.hpp.
};

/// The products in one step.
constexpr Index depth_of(DotKind dot) {
  return dot == DotKind::floats ? 1 : dot == DotKind::quads || dot == DotKind::picks ? 4 : 2;
}

constexpr bool has_dot(const IsaDescription& isa, DotKind dot) {
  if (dot == DotKind::picks) return isa.picks_quads;
  return dot != DotKind::quads || isa.has_quad_dot;
}

/// The steps, and the pixels, that a dense tile takes at once.
constexpr Index matrix_side(const IsaDescription& isa, DotKind dot) {
  return dot == DotKind::quads ? isa.matrix_side : 1;
}

/// The bytes of one lane's weights for one step.
constexpr Index weight_bytes_of(DotKind dot) { return dot == DotKind::byte_pairs ? 2 : 4; }

inline constexpr Index largest_winograd_window = 9;

/// The side of a Winograd tile of outputs, or zero for the other algorithms.
constexpr Index winograd_side(ConvAlgorithm algorithm) {
  return algorithm == ConvAlgorithm::winograd4 ? 4 : algorithm == ConvAlgorithm::winograd2 ? 2 : 0;
}

/// The vectors of output channels that are computed together. A depthwise panel is one cache line.
constexpr Index panel_vectors(const IsaDescription& isa, bool depthwise) {
  return depthwise && isa.tile.vectors * isa.lanes > 16 ? 16 / isa.lanes : isa.tile.vectors;
}

/// The channels that slide together, and the rows of the window that one step multiplies.
struct StripShape {
  Index vectors, depth;
};

/// Where no one instruction multiplies pairs, integers go two vectors at a time, and row by row.
constexpr StripShape strip_shape(const IsaDescription& isa, DotKind dot) {
  if (dot == DotKind::floats || isa.pair_cost == 1) return {1, depth_of(dot)};
  return {2, dot == DotKind::quads ? depth_of(dot) : 1};
}

/// Whether the direct kernel has a form that rescales in registers: the usual one for a type has.
constexpr bool has_fused_form(const IsaDescription& isa, DType input_type, DotKind dot) {
  if (dot == DotKind::picks) return true;
  return dot == (input_type == DType::int8 && isa.has_quad_dot ? DotKind::quads : DotKind::pairs);
}

/// The vectors of a panel for a single pixel, as in a product of a matrix and a vector.
inline constexpr Index single_row_vectors = 8;

/// A narrow tile has more rows, up to the pointers that general registers can hold.
constexpr Index tile_rows(const IsaDescription& isa, Index vectors) {
  if (vectors > isa.tile.vectors) return 1;
  const Index rows = isa.tile.rows * isa.tile.vectors / vectors;
  return rows < 8 ? rows : 8;
}

/// With 16 registers, only floats leave room for three vectors: their step needs none to work in.
constexpr bool has_triple_tile(const IsaDescription& isa, DotKind dot) {
  return dot == DotKind::floats && isa.lanes == 8;
}

/// Picking takes registers of its own.
constexpr Index tile_rows(const IsaDescription& isa, DotKind dot, Index vectors) {
  if (vectors == 3 && has_triple_tile(isa, dot)) return 4;
  return dot == DotKind::picks && vectors == 2 ? 4 : tile_rows(isa, vectors);
}

/// Those of thin_panel.hpp. With fewer lanes, a panel is seldom thin.
constexpr bool has_thin_tiles(const IsaDescription& isa, DotKind dot) {
  return isa.lanes >= 16 && dot != DotKind::byte_pairs;
}

/// A `RowTile` takes groups of so many neighbours, and a window so wide.
inline constexpr Index row_tile_pixels = 4, row_tile_taps = 3;

/// Whether `channels` leave half of one vector or of two empty, and a sum of so many `runs` of
/// `steps` is long enough to pay for adding two lanes up.
constexpr bool suits_narrow_tile(Index lanes, Index channels, Index runs, Index steps) {
  const Index vectors = channels > lanes ? 2 : 1, halves = 2 * vectors - 1;
  return 2 * channels <= halves * lanes &&
         runs * ((steps + 1) / 2) * halves + 4 * vectors < runs * steps * vectors;
}

template <ConvAlgorithm Algorithm, class P, DotKind Dot>
struct ConvKernel {
  using Precision = P;
  static constexpr ConvAlgorithm algorithm = Algorithm;
  static constexpr DotKind dot = Dot;
};

/// Every convolution kernel. Planning, dispatch, tests and benchmarks all walk this list.
using ConvKernelList = boost::mp11::mp_list<  //
    ConvKernel<ConvAlgorithm::direct, Fp32, DotKind::floats>,
    ConvKernel<ConvAlgorithm::direct, Int8, DotKind::pairs>,
    ConvKernel<ConvAlgorithm::direct, Int8, DotKind::byte_pairs>,
    ConvKernel<ConvAlgorithm::direct, Int8, DotKind::quads>,
    ConvKernel<ConvAlgorithm::direct, A16W8, DotKind::pairs>,
    ConvKernel<ConvAlgorithm::direct, A16W8, DotKind::byte_pairs>,
    ConvKernel<ConvAlgorithm::picked, Int8, DotKind::picks>,
    ConvKernel<ConvAlgorithm::outer, Fp32, DotKind::floats>,
    ConvKernel<ConvAlgorithm::outer, Int8, DotKind::pairs>,
    ConvKernel<ConvAlgorithm::outer, Int8, DotKind::quads>,
    ConvKernel<ConvAlgorithm::outer, A16W8, DotKind::pairs>,
    ConvKernel<ConvAlgorithm::depthwise, Fp32, DotKind::floats>,
    ConvKernel<ConvAlgorithm::depthwise, Int8, DotKind::pairs>,
    ConvKernel<ConvAlgorithm::depthwise, Int8, DotKind::quads>,
    ConvKernel<ConvAlgorithm::depthwise, A16W8, DotKind::pairs>,
    ConvKernel<ConvAlgorithm::sliding, Fp32, DotKind::floats>,
    ConvKernel<ConvAlgorithm::sliding, Int8, DotKind::pairs>,
    ConvKernel<ConvAlgorithm::sliding, Int8, DotKind::quads>,
    ConvKernel<ConvAlgorithm::sliding, A16W8, DotKind::pairs>,
    ConvKernel<ConvAlgorithm::winograd2, Fp32, DotKind::floats>,
    ConvKernel<ConvAlgorithm::winograd2, Int8, DotKind::pairs>,
    ConvKernel<ConvAlgorithm::winograd4, Fp32, DotKind::floats>,
    ConvKernel<ConvAlgorithm::winograd4, Int8, DotKind::pairs>,
    ConvKernel<ConvAlgorithm::winograd4, A16W8, DotKind::pairs>>;

template <ConvAlgorithm... Algorithms>
struct HasAlgorithm {
  template <class Kernel>
  using fn = std::bool_constant<((Kernel::algorithm == Algorithms) || ...)>;
};

template <ConvAlgorithm... Algorithms>
using KernelsOf = boost::mp11::mp_copy_if_q<ConvKernelList, HasAlgorithm<Algorithms...>>;

/// A kernel of the list, as a value.
struct ConvKernelId {
  ConvAlgorithm algorithm = ConvAlgorithm::direct;
  DType input_type = DType::float32;
  DotKind dot = DotKind::floats;

  constexpr bool operator==(const ConvKernelId&) const = default;
};

template <class Kernel>
inline constexpr ConvKernelId id_of{Kernel::algorithm, dtype_of<typename Kernel::Precision::Input>,
                                    Kernel::dot};

template <class List>
struct KernelIds;

template <class... Kernels>
struct KernelIds<boost::mp11::mp_list<Kernels...>> {
  static constexpr ConvKernelId all[] = {id_of<Kernels>...};
};

inline constexpr const auto& conv_kernel_ids = KernelIds<ConvKernelList>::all;

constexpr bool has_kernel(const IsaDescription& isa, ConvAlgorithm algorithm, DotKind dot) {
  return has_dot(isa, dot) && (algorithm != ConvAlgorithm::outer || isa.has_outer_products);
}

/// Whether layers of one `rank` need the kernel. Where there is a quad dot, it serves every direct
/// int8 layer about as well as the others would.
constexpr bool is_worth_compiling(const ConvKernelId& kernel, Index rank,
                                  const IsaDescription& isa) {
  if (kernel.algorithm == ConvAlgorithm::direct && kernel.input_type == DType::int8)
    return (kernel.dot == DotKind::quads) == isa.has_quad_dot;
  const bool needs_plane =
      kernel.algorithm == ConvAlgorithm::sliding || winograd_side(kernel.algorithm) != 0;
  return has_kernel(isa, kernel.algorithm, kernel.dot) && (rank >= 2 || !needs_plane);
}

constexpr std::string_view name_of(const ConvKernelId& kernel) {
  constexpr std::string_view names[][5] = {
      {"direct", "direct_pairs", "direct_byte_pairs", "direct_quads"},
      {"depthwise", "depthwise_pairs", "", "depthwise_quads"},
      {"sliding", "sliding_pairs", "", "sliding_quads"},
      {"winograd2", "winograd2"},
      {"winograd4", "winograd4"},
      {"", "", "", "", "picked"},
      {"outer", "outer_pairs", "", "outer_quads"}};
  return names[static_cast<int>(kernel.algorithm)][static_cast<int>(kernel.dot)];
}

}  // namespace armq::detail
