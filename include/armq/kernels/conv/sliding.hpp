#pragma once

// The depthwise convolution for the common windows, 3x3 and 5x5 with a stride of 1 or 2. It stages
// nothing: a strip of channels slides along a row, with its weights and its output stage in
// registers. Each column of input is loaded once, and added to every output that it reaches.
// With a dilation of d, every dth output shares columns, so a row takes d slides.

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "armq/kernels/conv/epilogue.hpp"
#include "armq/kernels/conv/stage.hpp"
#include "armq/kernels/isa/neon_strip.hpp"
#include "armq/kernels/isa/strip.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

template <class Dot>
inline constexpr StripShape strip_of = strip_shape(describe(native_isa), Dot::kind);

/// The dense tile is sized to fill them.
inline constexpr Index vector_registers =
    describe(native_isa).tile.rows * describe(native_isa).tile.vectors > 16 ? 32 : 16;

/// Whether `0 <= place < end`, in one comparison.
constexpr bool is_below(Index place, Index end) {
  return static_cast<std::size_t>(place) < static_cast<std::size_t>(end);
}

/// The output stage of a strip of floats.
class FloatStripStage {
 public:
  using Result = Floats;
  static constexpr Index pixels = 1;     ///< That are best written together.
  static constexpr Index registers = 2;  ///< That it takes up.

  ARMQ_INLINE FloatStripStage(const Job& job, Index) : range_(job.plan.output.epilogue.range) {}

  ARMQ_INLINE void finish(const Floats (&sums)[1], Floats (&results)[1]) const {
    results[0] = range_(sums[0]);
  }

  ARMQ_INLINE void write(Rows<float> to, const Floats (&values)[1][1]) const {
    __builtin_prefetch(to.data + 16, 1);
    simd::store(to.data, values[0][0]);
  }

 private:
  FloatRange range_;
};

/// That of a strip of codes.
template <class Code, class Rescale, Index Vectors>
class CodeStripStage {
 public:
  using Result = decltype(std::declval<Rescale>().template codes<Code>(Ints()));
  static constexpr Index pixels = Vectors == 1 ? Writer<Code>::vectors : 1;
  /// The factors, the results that wait to be written, the range and two to work in.
  static constexpr Index registers =
      Vectors * ((std::is_same_v<Rescale, Rescaler<ScaleForm::raised>> ? 5 : 3) + pixels - 1) + 4;

  ARMQ_INLINE CodeStripStage(const Job& job, Index channel)
      : CodeStripStage(job, Factors(job.output(), channel), std::make_index_sequence<Vectors>{}) {}

  ARMQ_INLINE void finish(const Ints (&sums)[Vectors], Result (&results)[Vectors]) const {
    results[0] = rescale_[0].template codes<Code>(sums[0]);
    if constexpr (Vectors == 2) results[1] = rescale_[1].template codes<Code>(sums[1]);
  }

  template <Index Pixels>
  ARMQ_INLINE void write(Rows<Code> to, const Result (&values)[Pixels][Vectors]) const {
    writer_.write(to, Vectors * lanes, values);
  }

 private:
  template <std::size_t... V>
  ARMQ_INLINE CodeStripStage(const Job& job, const Factors& factors, std::index_sequence<V...>)
      : rescale_{Rescale(factors, Index{V} * lanes)...}, writer_(job.plan.output.epilogue.range) {}

  Rescale rescale_[Vectors];
  Writer<Code> writer_;
};

/// One strip, and the outputs that are under way for it. Its steps are unrolled by recursion: with
/// nested loops or lambdas, GCC keeps the sums in memory.
template <class Dot, class Input, Index Size, Index Stride, class Stage>
class Slider {
  static constexpr Index vectors = strip_of<Dot>.vectors, depth = strip_of<Dot>.depth;
  using Strip = simd::Strip<Dot, vectors, depth>;
  using Vector = typename Dot::Vector;
  using Operand = typename Strip::Operand;
  using Result = typename Stage::Result;

 public:
  /// It takes so many `outputs` from each row, and the first window starts at the input `left`.
  ARMQ_INLINE Slider(const Job& job, Index strip, Index channel, Index left, Index outputs)
      : stage_(job, channel),
        packed_bias_(job.packed<typename Dot::Sum>(job.plan.output.packed.bias) + channel),
        packed_(job.packed(job.plan.packed.weights + strip * taps * Index{sizeof(Operand)})),
        padding_(job.scratch<Input>(0)),
        out_pixel_(job.plan.output.strides[3]),
        to_{nullptr, job.plan.axes[3].dilation * out_pixel_} {
    ARMQ_UNROLL
    for (Index at = 0; at < held; ++at) weights_[at] = load_weights(at);
    bias_[0] = load_bias(0);
    bias_[vectors - 1] = load_bias(vectors - 1);
    const Index pixel = job.plan.layer.input_channels * Index{sizeof(Input)};
    column_ = job.plan.axes[3].dilation * pixel;
    row_end_ = job.plan.axes[3].inputs * pixel;
    next_ = Stride * pixel;
    left_ = left * pixel;
    slides_end_ = left_ + simd::min(job.plan.axes[3].dilation, outputs) * next_;
    right_ = left_ + outputs * next_ + (steps - 1) * Stride * column_;
    inner_end_ =
        simd::min(right_, row_end_ - (Stride - 1) * column_) - (unrolled - 1) * Stride * column_;
  }

  /// Scratch memory holds a row of it.
  ARMQ_INLINE const Input* padding() const { return padding_; }

  ARMQ_INLINE void set_row(Index at, const Input* row) { simd::pin(rows_[at] = row); }

  ARMQ_INLINE void slide(Input* out) {
    Index start = left_;
    do {
      at_ = start;
      to_.data = out;
      lead_in<0>();
      while (at_ < inner_end_) put<unrolled, together, false>();
      while (at_ < right_) put<1, 1, true>();
      out += out_pixel_;
    } while ((start += next_) < slides_end_);
  }

 private:
  /// An output takes this many steps, each of `Stride` columns.
  static constexpr Index steps = (Size + Stride - 1) / Stride;
  /// After that many, each sum is back in the register where it started. The steps of a 5x5 window
  /// are so long that a few copies do not matter.
  static constexpr Index unrolled = Size > 3 ? 2 : Stage::pixels > 1 ? Stage::pixels : steps;
  static constexpr Index together = simd::min(Stage::pixels, unrolled);
  static constexpr Index joined = (Size + depth - 1) / depth, taps = joined * Size;

  /// The weights take the registers that the inputs leave. If those are too few, some are kept for
  /// weights that are loaded at each use. scripts/measure/inner_loops.py checks that none spills.
  static constexpr Index free_registers = vector_registers - Stage::registers - steps * vectors;
  static constexpr Index for_inputs = vector_registers > 16 ? 3 : 1;
  static constexpr Index for_loads = vectors > 1 ? 1 : 3;
  static constexpr Index room = free_registers * vector_bytes / Index{sizeof(Operand)} - for_inputs;
  static constexpr Index held = room >= taps ? taps : simd::max(room - for_loads, Index{0});
  static constexpr bool holds_bias = vectors == 1 && room > taps;

  ARMQ_INLINE Vector load_bias(Index v) const { return simd::load(packed_bias_ + v * lanes); }

  ARMQ_INLINE Operand load_weights(Index at) const {
    return Strip::weights(packed_ + at * Index{sizeof(Operand)});
  }

  /// Counting in bytes lets one register serve as the index into every row.
  ARMQ_INLINE const Input* place(Index row) const {
    return reinterpret_cast<const Input*>(reinterpret_cast<const std::byte*>(rows_[row]) + at_);
  }

  template <Index First, std::size_t... Row>
  ARMQ_INLINE Operand join(std::index_sequence<Row...>) const {
    return Strip::join(place(First + Index{Row})...);
  }

  /// The steps that finish no output.
  template <Index Oldest>
  ARMQ_INLINE void lead_in() {
    step<Oldest, true>();
    if constexpr (Oldest + 2 < steps) lead_in<Oldest + 1>();
  }

  /// Writes `Count` outputs, so many `Pixels` at a time. Only at an `Edge` is there padding.
  template <Index Count, Index Pixels, bool Edge>
  ARMQ_INLINE void put() {
    Result results[Pixels][vectors];
    finish<0, Edge>(results);
    stage_.write(to_, results);
    simd::hide(to_.data += Pixels * to_.stride);
    if constexpr (Count > Pixels) put<Count - Pixels, Pixels, Edge>();
  }

  template <Index Pixel, bool Edge, Index Pixels>
  ARMQ_INLINE void finish(Result (&results)[Pixels][vectors]) {
    if constexpr (std::is_same_v<Input, float> && !Edge) __builtin_prefetch(place(Size - 1) + 16);
    step<steps - 1, Edge>();
    stage_.finish(sums_[steps - 1], results[Pixel]);
    if constexpr (Pixel + 1 < Pixels) finish<Pixel + 1, Edge>(results);
  }

  /// Starts an output, and adds the next columns to it and to those up to the `Oldest`.
  template <Index Oldest, bool Edge>
  ARMQ_INLINE void step() {
    if constexpr (!holds_bias) simd::pin(packed_bias_);  // Or one load would serve every step.
    ARMQ_UNROLL
    for (Index at = (Oldest + 1) * vectors - 1; at >= 0; --at) {
      const Index age = at / vectors, v = at % vectors;
      sums_[age][v] = age > 0 ? sums_[age - 1][v] : holds_bias ? bias_[v] : load_bias(v);
    }
    add_column<Oldest, Edge, 0>();
    if constexpr (Stride == 2) add_column<Oldest, Edge, 1>();
  }

  template <Index Oldest, bool Edge, Index Column>
  ARMQ_INLINE void add_column() {
    constexpr Index oldest = simd::min(Oldest, (Size - 1 - Column) / Stride);
    if (!Edge || is_below(at_, row_end_))
      add_rows<oldest, Column, false>();
    else
      add_rows<oldest, Column, true>();
    simd::hide(at_ += column_);
  }

  template <Index Oldest, Index Column, bool Padded, Index Join = 0>
  ARMQ_INLINE void add_rows() {
    // The last operand may have fewer rows than the strip is deep, and zeros as their weights.
    using Joined = std::make_index_sequence<simd::min(depth, Size - Join * depth)>;
    const Operand inputs = Padded ? Strip::padding(padding_) : join<Join * depth>(Joined{});
    // GCC would else load the weights of all the rows first, and spill them.
    if constexpr (held < (Join + 1) * Size) simd::pin(packed_);
    add_taps<Oldest, Join * Size + Column>(inputs);
    if constexpr (Join + 1 < joined) add_rows<Oldest, Column, Padded, Join + 1>();
  }

  template <Index Age, Index First>
  ARMQ_INLINE void add_taps(Operand inputs) {
    constexpr Index tap = First + Age * Stride;
    if constexpr (tap < held)
      Strip::add(sums_[Age], inputs, weights_[tap]);
    else
      Strip::add(sums_[Age], inputs, load_weights(tap));
    if constexpr (Age > 0) add_taps<Age - 1, First>(inputs);
  }

  Stage stage_;
  const typename Dot::Sum* packed_bias_;
  const std::byte* packed_;
  const Input *padding_, *rows_[Size];
  Index column_, next_;  ///< The bytes from tap to tap, and from one output's window to the next.
  Index at_, left_, slides_end_, inner_end_, right_, row_end_;  ///< Places in a row, in bytes.
  Index out_pixel_;
  Rows<Input> to_;
  Operand weights_[taps];
  Vector bias_[vectors], sums_[steps][vectors];
};

/// Slides one strip over a block.
template <class Dot, class Input, Index Size, Index Stride, class Stage>
ARMQ_KERNEL void slide(const Job& job, const ConvBlock& block, Index strip) {
  constexpr Index width = strip_of<Dot>.vectors * lanes;
  const ConvPlan& plan = job.plan;
  const ConvAxis &vertical = plan.axes[2], &horizontal = plan.axes[3];
  // A last strip that would be partial goes over some channels again.
  const Index channel = simd::min(strip * width, plan.layer.input_channels - width);
  Slider<Dot, Input, Size, Stride, Stage> slider(
      job, strip, channel, block.origin[3] * Stride - horizontal.before, block.extent[3]);

  const Input* image = static_cast<const Input*>(job.buffers.input) + channel +
                       block.origin[0] * plan.axes[0].input_stride;
  const Index pixel = plan.output.strides[3], out_row = block.extent[3] * pixel;
  Input* out = static_cast<Input*>(job.buffers.output) + block.first * pixel + channel;
  // In elements of the image.
  const Index row = vertical.input_stride, image_end = vertical.inputs * row;
  const Index down = vertical.stride * row, top = block.origin[2] * down - vertical.before * row;
  const Index dilation = vertical.dilation, tap = dilation * row, height = block.extent[2];
  // The outputs that share rows of the input follow each other, while those are in the cache.
  for (Index first = 0; first < simd::min(dilation, height); ++first) {
    for (Index y = first; y < height; y += dilation) {
      Index at = top + y * down;
      ARMQ_UNROLL
      for (Index i = 0; i < Size; ++i, at += tap) {
        simd::pin(at);
        slider.set_row(i, is_below(at, image_end) ? image + at : slider.padding());
      }
      slider.slide(out + y * out_row);
    }
  }
}

template <class Dot, class Input, Index Size, Index Stride>
void slide_strips(const Job& job, const ConvBlock& block, Index first, Index last) {
  const auto run = [&]<class Stage>() {
    for (Index strip = first; strip < last; ++strip)
      slide<Dot, Input, Size, Stride, Stage>(job, block, strip);
  };
  if constexpr (std::is_same_v<Input, float>) {
    run.template operator()<FloatStripStage>();
  } else {
    with_quick_rescaler(job.plan.output.epilogue, [&]<class Rescale>() {
      run.template operator()<CodeStripStage<Input, Rescale, strip_of<Dot>.vectors>>();
    });
  }
}

template <class Precision, class Dot>
void run_sliding(const Job& job, Index first, Index last) {
  using Input = typename Precision::Input;
  const ConvPlan& plan = job.plan;
  const auto zeros = load_bits<Ints>(Padding<Input>(plan).inputs);
  for (Index at = 0, end = plan.scratch_bytes; at < end; at += vector_bytes)
    store_bits(job.scratch(at), zeros);

  constexpr Index width = strip_of<Dot>.vectors * lanes;
  const Index channels = plan.layer.input_channels, strips = pieces_of(channels, width);
  const Index shares = plan.depthwise.shares;
  for (Index item = first; item < last;) {
    const ConvBlock block = locate_block<2>(plan, item / shares);
    const Index share = item % shares, taken = simd::min(shares - share, last - item);
    const Index begin = share * strips / shares, end = (share + taken) * strips / shares;
    with_constant<2>(plan.axes[2].size / 2, [&]<Index Radius>() {
      with_constant<2>(plan.axes[3].stride, [&]<Index Stride>() {
        slide_strips<Dot, Input, 2 * Radius + 1, Stride>(job, block, begin, end);
      });
    });
    if constexpr (std::is_same_v<Input, std::int8_t>)
      if (plan.output.epilogue.has_table)
        look_up_in_place(job.output(), block.first, block.count,
                         {begin * width, simd::min(end * width, channels)});
    item += taken;
  }
}

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
