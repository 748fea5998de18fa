#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "armq/kernels/ops/chain/job.hpp"
#include "armq/kernels/ops/chain/narrow_rescales.hpp"
#include "armq/kernels/ops/chain/vector_forms.hpp"
#include "armq/kernels/ops/copy/job.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace simd::ops {

/// Instructions take this many elements at a time or a divisor of it, so they have no tails.
inline constexpr Index vector_granule = width_of<Bytes>;
static_assert(ChainJob::granule % vector_granule == 0);

/// `Vector` is `void` where each operand is computed in its `WideOf`.
template <class Vector, class Form, class Result, class... Operands>
ARMQ_INLINE void map_vectors(const Form& form, Index count, Result* to, const Operands*... from) {
  if constexpr (!std::is_void_v<Vector>) {
    for (Index at = 0; at < count; at += width_of<Vector>)
      store_as(to + at, form(load_as<Vector>(from + at)...));
  } else if constexpr (std::is_same_v<Result, std::int8_t>) {
    for (Index at = 0; at < count; at += 4 * lanes) {
      Ints parts[4];
      ARMQ_UNROLL
      for (Index i = 0; i < 4; ++i) parts[i] = form(load(from + at + i * lanes)...);
      store_bits(to + at, narrow(parts));
    }
  } else {
    for (Index at = 0; at < count; at += 2 * lanes) {
      const auto first = form(load(from + at)...), second = form(load(from + at + lanes)...);
      if constexpr (sizeof(Result) < 4 && std::is_signed_v<Result>) {
        store(to + at, first, second);
      } else {
        store(to + at, first);
        store(to + at + lanes, second);
      }
    }
  }
}

ARMQ_INLINE void interpolate_codes(const std::int16_t* table, Index count, std::int16_t* to,
                                   const std::int16_t* codes) {
#if defined(ARMQ_HAS_AVX2)
  alignas(vector_bytes) std::uint16_t rows[ChainJob::largest_register / sizeof *codes];
  for (Index at = 0; at < count; at += 2 * lanes)
    store_bits(rows + at, (load_shorts(codes + at) >> 7) + Shorts(std::int16_t{256}));
  for (Index at = 0; at < count; at += 2 * lanes)
    store_bits(to + at, interpolate_rows(table, rows + at, load_shorts(codes + at)));
#else
  const auto rounded = [=](Index at) { return (interpolate(table, codes + at) + Ints(64)) >> 7; };
  for (Index at = 0; at < count; at += 2 * lanes) store(to + at, rounded(at), rounded(at + lanes));
#endif
}

/// Multiplies pairs of codes by the low 15 bits of their weights, and then by the others.
ARMQ_INLINE void weigh_codes(const Immediates& with, Index count, std::int8_t* to,
                             const std::int8_t* a, const std::int8_t* b) {
  constexpr int bits = 15, mask = (1 << bits) - 1;
  const auto [first, second] = with.weights;
  const Ints lows((first & mask) | (second & mask) << 16),
      highs(first >> bits | second >> bits << 16);
  const Ints low_offset = all(with.offset & mask), high_offset = all(with.offset >> bits);
  const Bytes least(static_cast<std::int8_t>(with.min)), most(static_cast<std::int8_t>(with.max));
  for (Index at = 0; at < count; at += 4 * lanes) {
    Ints sums[4];
    ARMQ_UNROLL
    for (Index i = 0; i < 4; ++i) {
      const Ints pairs = interleave(a + at + i * lanes, b + at + i * lanes);
      const Ints carry = (dot_pairs(low_offset, pairs, lows) >> bits) + high_offset;
      sums[i] = dot_pairs(carry, pairs, highs) >> (chain::WeighedSum::fraction_bits - bits);
    }
    store_bits(to + at, min(max(narrow(sums), least), most));
  }
}

/// A rescale of narrow codes, to their own type or else to int32. False if it has no short form.
template <class Result, class Code>
ARMQ_INLINE bool rescale_codes(const Immediates& with, Index count, Result* to, const Code* from) {
  constexpr bool widens = sizeof(Result) == 4;
  if constexpr (!widens) {
    const auto map = [=](auto form) { map_vectors<Batch<Code>>(form, count, to, from); };
    if (with_narrow_rescale(with, Code{}, map)) return true;
  }
  if (!SplitScale::suits(with)) return false;
  const SplitScale scale(with);
  // Stores saturate.
  constexpr std::int64_t top = std::int64_t{1} << (8 * sizeof(Result) - 1);
  if (widens || (with.output_zero_point == 0 && with.min == -top && with.max == top - 1))
    map_vectors<void>(scale, count, to, from);
  else if constexpr (!widens)
    map_vectors<void>([=, range = code_range(with)](Ints x) { return range(scale(x)); }, count, to,
                      from);
  return true;
}

/// Returns false, having done nothing, if the instruction has no vector form.
using VectorLoop = bool (*)(const Instruction&, const std::byte* const* slots, std::byte* result,
                            Index count);

template <class Operation, class Result, class... Operands, std::size_t... I>
ARMQ_INLINE bool run_form(const Instruction& instruction,
                          [[maybe_unused]] const std::byte* const* slots, std::byte* result,
                          Index count, chain::mp_list<Result, Operands...> types,
                          std::index_sequence<I...>) {
  // An operation that is defined on narrow integers keeps them narrow.
  using Native = boost::mp11::mp_front<chain::Signature<Operation>>;
  using Vector = boost::mp11::mp_eval_if_c<sizeof(Native) >= 4, void, Batch, Native>;
  Result* const to = elements<Result>(result);
  if constexpr (std::is_same_v<Operation, chain::Apply>) {
    const float* from = elements<float>(slots[instruction.operands[0]]);
    return with_function_form(instruction.arguments,
                              [=](auto form) { map_vectors<Floats>(form, count, to, from); });
  } else if constexpr (std::is_same_v<Operation, chain::InterpolateShort>) {
    interpolate_codes(elements<std::int16_t>(slots[instruction.operands[1]]), count, to,
                      elements<std::int16_t>(slots[instruction.operands[0]]));
    return true;
  } else if constexpr (std::is_same_v<Operation, chain::WeighedSum>) {
    weigh_codes(instruction.arguments, count, to,
                elements<Operands>(slots[instruction.operands[I]])...);
    return true;
  } else if constexpr (requires { table_form(Operation{}, *slots); }) {
    using Code = boost::mp11::mp_second<decltype(types)>;
    map_vectors<Vector>(table_form(Operation{}, slots[instruction.operands[1]]), count, to,
                        elements<Code>(slots[instruction.operands[0]]));
    return true;
  } else if constexpr (requires { vector_form(Operation{}, instruction.arguments); }) {
    using boost::mp11::mp_contains;
    if constexpr (((sizeof(Operands) < 4) && ...) && mp_contains<chain::Rescales, Operation>::value)
      if (rescale_codes(instruction.arguments, count, to,
                        elements<Operands>(slots[instruction.operands[I]])...))
        return true;
    map_vectors<Vector>(vector_form(Operation{}, instruction.arguments), count, to,
                        elements<Operands>(slots[instruction.operands[I]])...);
    return true;
  } else {
    return false;
  }
}

template <class Kind>
[[gnu::flatten]] bool vector_loop(const Instruction& instruction, const std::byte* const* slots,
                                  std::byte* result, Index count) {
  using Types = typename chain::Traits<Kind>::Types;
  return run_form<typename chain::Traits<Kind>::Operation>(
      instruction, slots, result, count, Types{},
      std::make_index_sequence<boost::mp11::mp_size<Types>::value - 1>{});
}

template <class... Kinds>
ARMQ_INLINE VectorLoop vector_loop_of(std::uint8_t kind, chain::mp_list<Kinds...>) {
  static constexpr VectorLoop loops[] = {vector_loop<Kinds>...};
  return loops[kind];
}

/// The elements of a tile, and that number rounded up to whole vectors.
struct TileSize {
  Index rows, columns, count, padded;
};

/// Gives instructions the tile of an input as adjacent elements in whole vectors: in place if it
/// lies so, or else as a copy. A copy of broadcast elements serves tile after tile.
class StagedInput {
 public:
  ARMQ_INLINE void reset() { source_ = nullptr; }

  ARMQ_INLINE const std::byte* tile(const std::byte* source, const ChainJob::Layout& layout,
                                    const TileSize& size, std::byte* buffer) {
    const Index bytes = layout.element_bytes;
    const bool adjacent = layout.column_stride == bytes &&
                          (size.rows == 1 || layout.row_stride == size.columns * bytes);
    if (bytes == 0 || (adjacent && size.count == size.padded)) return source;
    if (source == source_ && size.count <= count_) return buffer;
    source_ = source;
    count_ = size.count;

    fill_run(buffer + (size.padded - vector_granule) * bytes, 0, vector_granule * bytes);
    const bool whole = adjacent || (layout.column_stride == 0 && layout.row_stride == 0);
    const Index rows = whole ? 1 : size.rows, run = (whole ? size.count : size.columns) * bytes;
    if (layout.column_stride != 0)
      copy_runs(buffer, run, source, layout.row_stride, rows, run);
    else
      for (Index row = 0; row < rows; ++row)
        fill_run(buffer + row * run, repeated(source + row * layout.row_stride, bytes), run);
    return buffer;
  }

 private:
  ARMQ_INLINE static std::uint64_t repeated(const std::byte* element, Index bytes) {
    const auto bits = [element](auto word) {
      std::memcpy(&word, element, sizeof word);
      return repeat_element(word, sizeof word);
    };
    if (bytes <= 2) return bytes == 1 ? bits(std::uint8_t{}) : bits(std::uint16_t{});
    return bytes == 4 ? bits(std::uint32_t{}) : bits(std::uint64_t{});
  }

  const std::byte* source_;
  Index count_;
};

template <class Kinds>
void chain(const ChainJob& job, const std::byte* const* inputs, std::byte* output, Index first,
           Index last) {
  // Each slot has a buffer. Those of the inputs and the output serve only for staging.
  alignas(64) std::byte scratch[ChainJob::scratch_bytes];
  const auto buffer = [&](Index slot) {
    const Index position =
        slot < job.output_slot ? job.register_count + 1 + slot : slot - job.output_slot;
    return scratch + position * job.register_bytes;
  };
  const std::byte* slots[ChainJob::max_slots];
  for (Index i = 0; i < job.register_count; ++i)
    slots[job.first_register + i] = buffer(job.first_register + i);
  StagedInput staged[ChainJob::max_inputs];
  for (Index i = 0; i < job.input_count; ++i) staged[i].reset();

  for (Odometer tile(job.tiles, job.rank, first); first < last; ++first, tile.advance()) {
    const Index rows = job.rows_of(tile), columns = job.columns_of(tile), count = rows * columns;
    const TileSize size{rows, columns, count, (count + vector_granule - 1) & -vector_granule};
    for (Index i = 0; i < job.input_count; ++i) {
      const ChainJob::Layout& layout = job.inputs[i];
      slots[i] =
          staged[i].tile(inputs[i] + tile.offset(layout.tile_strides), layout, size, buffer(i));
    }

    std::byte* const target = output + tile.offset(job.output.tile_strides);
    const Index run = columns * job.output.element_bytes;
    const bool has_gaps = rows > 1 && job.output.row_stride != run;
    const bool is_staged = has_gaps || count != size.padded;
    for (Index i = 0; i < job.instruction_count; ++i) {
      const Instruction& instruction = job.instructions[i];
      std::byte* result =
          instruction.result == job.output_slot && !is_staged ? target : buffer(instruction.result);
      if (!vector_loop_of(instruction.kind, Kinds{})(instruction, slots, result, size.padded))
        job.plain_loops[instruction.kind](instruction, slots, result, size.padded);
    }
    if (has_gaps)
      copy_runs(target, job.output.row_stride, buffer(job.output_slot), run, rows, run);
    else if (is_staged)
      copy_run(target, buffer(job.output_slot), rows * run);
  }
}

}  // namespace simd::ops
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
