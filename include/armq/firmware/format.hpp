#pragma once

// A stored model: a list of words, and the bytes of its constants. Headers that `armq emit` has
// written hold this, so nothing here may change its meaning or its number, nor may the packing of
// the weights. A new format only adds to the last, so one reader serves them all.
//
// The list is a series of records: a length, which counts itself; a tag; and the record's fields.
// The first is a `Summary`. Then come a `Port` for each input and each output, the steps that reset
// the variables, and the steps of a run. A step is a `Buffers`, and then what it does with them.
//
// Format 1 ends with the tag of `Scatter`, has nothing after a `Summary` in its record, and has no
// `weight_form` above 1.
//
// This knows nothing of the kernels, which are free to change: jobs.hpp makes their jobs from it.

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>

namespace armq::detail::firmware {

inline constexpr int newest_format = 2;

/// Every field is one: an integer, a boolean, an enumerator's number, or a float's bits.
using Word = std::int64_t;

namespace record {

inline constexpr std::size_t max_rank = 6, max_inputs = 12, max_instructions = 48;

// A record of fixed length is its fields, in order. Any other has a `walk`, which hands its parts
// to `words`: a field, or an array and the number of its elements that are stored.

struct Summary {
  Word isa, arena_bytes, max_loop_trips, quantize_rule, inputs, outputs, resets, steps;
};

/// May follow the `Summary`, in its record. If it is not zero, floats are computed as every
/// instruction set computes them in a quantized model.
struct Reproducible {
  Word floats;
};

/// May follow `Reproducible`. The variables then lie apart from the arena, in so many bytes, for
/// which the offsets from `arena_bytes` on stand.
struct State {
  Word bytes;
};

/// May follow `State`. The steps call so many different parts.
struct Parts {
  Word count;
};

struct Port {
  Word dtype, rank, extents[max_rank];
  struct Codes {
    Word scale, zero_point, min, max;
  } codes;
  Word offset;

  constexpr void walk(auto& words) { words(dtype)(rank)(extents, rank)(codes)(offset); }
};

/// Offsets in the arena. An input's may instead be among the constants, with its bits inverted.
/// For one in the window of a ring, the upper half is one more than the ring's own offset.
struct Buffers {
  static constexpr int ring_shift = 32;

  Word output, scratch, input_count, inputs[max_inputs];

  constexpr void walk(auto& words) { words(output)(scratch)(input_count)(inputs, input_count); }
};

/// Goes to step `target`: always, or if it has an input, when that is false.
struct Branch {
  Word target;
};

struct Factor {
  Word multiplier, shift;
};

/// `min` and `max` bound codes, and `low` and `high` floats.
struct Bounds {
  Word zero_point, min, max, low, high;
};

/// The fields are those of kernels/compact/jobs.hpp, which also has the packing.
struct Conv {
  struct FactorTraits {
    Word twice, raises, rectified;
  };
  struct Axis {
    Word inputs, outputs, size, stride, dilation, before, input_stride, output_stride;
  };
  struct Addend {
    Word zero_point, left_shift;
    Factor factor;
    Word rounding;
  };

  Word input, output, algorithm, grouped, scattered, wide, weight_form, rescales, in_lanes;
  FactorTraits factors;
  Word clamps, ragged, adds_residual, adds_in_lanes;
  FactorTraits add_factors;
  Word has_table;
  Axis batch, z, y, x;
  Word groups, inputs, outputs, padded, depth_blocks, input_zero_point, weight_zero_point;
  Bounds bounds;
  Addend result, residual;
  Factor sum_factor;
  Word sum_rounding;
  Bounds sum_bounds;
  Word multipliers, exponents, table, weights;
};

/// Packs weights that are only known at run time.
struct Pack {
  Conv conv;
  Word block_channels, block_depth, bytes, first_weight, weight_strides[5];
  Word bias_by_channel, factors_by_channel;
};

struct Chain {
  /// Its operands are numbered from the chain's inputs on through each instruction's result.
  struct Instruction {
    Word operation, in, out, operands[3];
    Factor factor;
    Word input_zero_point, output_zero_point, min, max, alpha, beta;
    Word function, rounding, rule, ignore_nan;
  };

  Word rank, input_count, instruction_count, extents[max_rank], strides[max_inputs][max_rank];
  Instruction instructions[max_instructions];

  constexpr void walk(auto& words) {
    words(rank)(input_count)(instruction_count)(extents, rank);
    for (Word i = 0; i < input_count; ++i) words(strides[i], rank);
    words(instructions, instruction_count);
  }
};

struct Pool {
  struct Axis {
    Word size, stride, dilation, before, inputs, outputs;
  };

  Word dtype, average, ignore_nan, divisor, input_zero_point, output_zero_point, batches, channels;
  Axis z, y, x;
};

struct Matmul {
  Word dtype, batches, rows, depth, columns, left_zero_point, right_zero_point;
};

struct Reduce {
  Word reduction, dtype, outer, extent, inner, ignore_nan, zero_point;
};

struct Resize {
  struct Axis {
    Word inputs, outputs, numerator, denominator, offset;
  };

  Word dtype, bilinear, batches, channels;
  Axis y, x;
};

/// Copies planes of `rows` by `columns` runs of bytes. The last of the other axes counts blocks of
/// `block_rows`. Strides and offsets are in bytes.
struct Copy {
  static constexpr std::size_t max_axes = 2 * max_rank - 1;

  struct Axis {
    Word extent, from, to;
  };

  Word run;
  Axis rows, columns;
  Word block_rows, from_offset, to_offset;
  Word rank, extents[max_axes], from_strides[max_axes], to_strides[max_axes];

  constexpr void walk(auto& words) {
    words(run)(rows)(columns)(block_rows)(from_offset)(to_offset)(rank);
    words(extents, rank)(from_strides, rank)(to_strides, rank);
  }
};

struct Fill {
  Word pattern, run, runs, stride, offset;
};

struct Gather {
  Word batches, rows, indices, row_bytes;
};

struct Scatter {
  Word batches, rows, indices, row_bytes;
};

/// Ends the run, which has then failed, unless each element of its input is from `low` to `high`.
struct Guard {
  Word dtype, count, low, high;
};

/// The fields and the memory are those of kernels/ops/ring.hpp.
struct Ring {
  Word rows, row_bytes, new_bytes;
};

/// `number` is a position in the list of kernels/ops/routines.hpp, and `arguments` that job's
/// fields.
struct Routine {
  Word number, items, arguments[6];
};

/// The fields, the forms and their tables are those of core/softmax.hpp.
struct Softmax {
  struct Measure {
    Factor factor;
    Word farthest;
  };

  Word form, from, to, log, beta, zeros_if_masked;
  Measure position, drop;
  Factor gain;
  Word zero_point, masked_code, rows, length, mask_rows, mask_repeats;
};

/// Calls the user's function for a part. Its `Buffers` have only the scratch memory. The record
/// ends with an offset and a size in bytes for each input, and then for each output.
struct Call {
  Word part, inputs, outputs, scratch_bytes;
};

/// The fields are those of kernels/ops/norm/job.hpp.
struct Norm {
  Word dtype, samples, rows, channels, groups, centres, share, epsilon, floor;
  Word is_short, zero_point, whole_epsilon, epsilon_fraction, fraction_bits, min, max;
};

/// core/packed_weights.hpp has the layout of the weights.
struct PackedLinear {
  Word rows, on_integers, columns, blocks, block_size, bits, has_zero_points, zero_point;
};

/// A `Matmul` whose right operand is `[batches, columns, depth]`, or a bilinear `Resize`. Each sum
/// goes through a chain of one element, as its only input.
template <class Job>
struct Finished {
  Job job;
  Chain finish;

  constexpr void walk(auto& words) { words(job)(finish); }
};

/// Runs a chain of layers a band of rows at a time. It stands for the chain's first layer, and for
/// each of the others there is one with no `entry_bytes`, which does nothing. The record ends with
/// those of so many `pieces`: steps that take their offsets in the arena from a script, and whose
/// `scratch` is a size. The script is its input, and has unsigned entries.
struct Bands {
  /// The first entry of an action, and those that follow it.
  enum Code : std::uint8_t {
    end,
    copy,        ///< To, from, and the bytes.
    move,        ///< The same, but they may overlap.
    input,       ///< To, and how many more rows of the first input to ask the caller for.
    first_piece  ///< Or a later one: its output, each input in the arena, and any scratch.
  };

  Word pieces, entry_bytes;
  Word input_rows, row_bytes;  ///< Zero unless it has `input` actions. Only a first step can.
};

/// The fields are those of kernels/compact/fold_job.hpp.
struct Fold {
  Word dtype, phase, is_max, ignore_nan, rows, channels, divisor, first_sum, output_zero_point;
};

/// A record's tag is its position here.
using Tagged = std::tuple<Summary, Port, Branch, Conv, Pack, Chain, Pool, Matmul, Reduce, Resize,
                          Copy, Fill, Gather, Scatter, Guard, Ring, Routine, Softmax, Call, Norm,
                          PackedLinear, Finished<Matmul>, Finished<Resize>, Bands, Fold>;

}  // namespace record

/// Calls `visit(Word&)` for each stored word of records, to read and to write alike.
template <class Visitor>
struct Words {
  Visitor visit;

  template <class Part>
  constexpr Words& operator()(Part& part) {
    if constexpr (requires { &Part::template walk<Words>; }) {
      part.walk(*this);
    } else {
      constexpr std::size_t bytes = sizeof(Part);
      auto words = std::bit_cast<std::array<Word, bytes / sizeof(Word)>>(part);
      for (Word& word : words) visit(word);
      part = std::bit_cast<Part>(words);
    }
    return *this;
  }

  constexpr Words& operator()(auto* parts, Word count) {
    for (Word at = 0; at < count; ++at) (*this)(parts[at]);
    return *this;
  }
};

/// The last of the `Parts` that the record at `start` begins with.
template <class... Parts>
constexpr auto read_record(const Word* start) {
  const Word* next = start + 2;
  const auto read = [&next](Word& word) { word = *next++; };
  Words<decltype(read)> words{read};
  std::tuple<Parts...> parts{};
  std::apply([&words](Parts&... part) { (words(part), ...); }, parts);
  return std::get<sizeof...(Parts) - 1>(parts);
}

/// Takes the first record of a model.
constexpr bool has_reproducible_floats(const Word* summary) {
  constexpr Word plain_length = 2 + sizeof(record::Summary) / sizeof(Word);
  return *summary > plain_length &&
         read_record<record::Summary, record::Reproducible>(summary).floats != 0;
}

constexpr Word state_bytes_of(const Word* summary) {
  using namespace record;
  constexpr Word length = 2 + (sizeof(Summary) + sizeof(Reproducible)) / sizeof(Word);
  return *summary > length ? read_record<Summary, Reproducible, State>(summary).bytes : 0;
}

constexpr Word part_count_of(const Word* summary) {
  using namespace record;
  constexpr Word length =
      2 + (sizeof(Summary) + sizeof(Reproducible) + sizeof(State)) / sizeof(Word);
  return *summary > length ? read_record<Summary, Reproducible, State, Parts>(summary).count : 0;
}

}  // namespace armq::detail::firmware
