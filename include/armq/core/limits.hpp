#pragma once

#include <cstdint>

/// Bounds on what a model may ask for, well above real use. docs/limits.md states them.
namespace armq::detail::limits {

inline constexpr std::int64_t file_bytes = std::int64_t{1} << 31;
/// A model whose format reaches beyond that: .pt2, .tflite, and ONNX's external data.
inline constexpr std::int64_t large_file_bytes = sizeof(void*) < 8 ? file_bytes : 16 * file_bytes;
inline constexpr std::int64_t tensor_elements = (std::int64_t{1} << 31) - 1;
/// The constants of one graph, with those that passes derive.
inline constexpr std::int64_t constant_bytes = std::int64_t{1} << 37;
/// The nodes of a file, and the nodes that lowering may make of them.
inline constexpr std::int64_t source_nodes = 1'000'000;
inline constexpr std::int64_t graph_nodes = 16'000'000;
/// What lowering and planning may add to a model: this much, and a multiple of its file's size.
inline constexpr std::int64_t free_growth_bytes = std::int64_t{128} << 20;
inline constexpr std::int64_t growth_factor = 64;
/// What a node counts for in that.
inline constexpr std::int64_t node_bytes = 256;
/// Loops and branches within one another.
inline constexpr std::int64_t nesting = 32;
/// The positions of a recurrent layer.
inline constexpr std::int64_t sequence = 1'000'000;
/// A window's size, stride, dilation and padding, each.
inline constexpr std::int64_t window = std::int64_t{1} << 24;

/// The default limits of a run, before they grow with its inputs and weights.
inline constexpr std::int64_t least_arena_bytes = std::int64_t{768} << 20;
inline constexpr std::int64_t least_work = 4'000'000'000;
/// The results that a caller holds count against the arena limit, but for this much.
inline constexpr std::int64_t free_result_bytes = std::int64_t{64} << 20;
/// So many bytes of constants are worth a search for those that can be freed.
inline constexpr std::int64_t loose_bytes = std::int64_t{2} << 20;

}  // namespace armq::detail::limits
