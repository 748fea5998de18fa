#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "armq/core/lean/vector.hpp"
#include "armq/kernels/ops/copy/reference.hpp"
#include "armq/planner/conv_task.hpp"
#include "armq/planner/fusion.hpp"
#include "armq/planner/packing.hpp"
#include "armq/planner/phases.hpp"
#include "armq/planner/schedule.hpp"

namespace armq::detail::planner {

/// Schedules a convolution of any kind, with its tail, on the one convolution kernel.
template <class Lazy = void>
class ConvSteps {
 public:
  constexpr ConvSteps(Schedule& schedule, const ConvTail& tail, Place output, Pitch pitch = {})
      : schedule_(&schedule),
        graph_(&schedule.graph()),
        tail_(tail),
        stage_(*graph_, tail),
        output_(output),
        pitch_(pitch),
        data_(graph_->input(tail.conv, 0)),
        weights_(graph_->input(tail.conv, 1)),
        bias_(graph_->input(tail.conv, 2)) {}

  constexpr Status add() {
    const auto conv = graph_->get<attr::Conv>(tail_.conv);
    const Shape filter = graph_->shape(weights_);
    Packing packing;
    packing.layer.input_type = graph_->dtype(data_);
    packing.layer.reproducible = schedule_->is_reproducible();
    packing.layer.geometry = {graph_->shape(data_),
                              conv.window,
                              graph_->shape(graph_->output(tail_.conv)).back(),
                              conv.groups,
                              conv.input_zero_point,
                              conv.weight_zero_point};
    packing.layer.local_bound = conv.local_bound;
    packing.layer.threads = schedule_->threads();
    if (is_transposed(graph_->op(tail_.conv)) && has_own_patches(conv, filter))
      return add_patches(packing);
    if (pitch_) {
      const Shape strides = output_strides();
      for (Index axis = 0; axis < strides.size() - 1; ++axis)
        packing.layer.output_strides.push_back(strides[axis]);
    }
    packing.filter = {filter, dense_strides(filter)};
    packing.bias_bytes = bytes_of(*graph_, bias_);
    set_stage(packing);

    const Op op = graph_->op(tail_.conv);
    if (op == Op::depthwise_conv2d) {  // Its weights are [KH, KW, C, M].
      const Index channels = filter[2] * filter[3];
      packing.layer.geometry.groups = filter[2];
      packing.filter = {{channels, filter[0], filter[1], 1},
                        {1, filter[1] * channels, channels, 0}};
    }
    return is_transposed(op) ? add_phases(packing) : add_layer(packing, weights_, output_);
  }

 private:
  constexpr Shape output_strides() const {
    const Shape shape = graph_->shape(graph_->output(tail_.conv));
    return pitch_ ? pitch_.strides(shape) : dense_strides(shape);
  }

  constexpr void set_stage(Packing& packing) {
    const OutputStage stage = stage_.whole();
    packing.layer.stage = stage_.without_arrays();
    packing.table_size = std::ssize(stage.table);
    packing.factor_count = std::ssize(stage.factors);
    if (stage.factors.empty()) return;
    Tensor pairs(DType::int32, {packing.factor_count, 2});
    for (Index c = 0; c < packing.factor_count; ++c) {
      pairs.set(2 * c, stage.factors.data()[c].multiplier);
      pairs.set(2 * c + 1, stage.factors.data()[c].shift);
    }
    factor_pairs_ = graph_->add_constant(std::move(pairs));
  }

  /// The kernel may rely on the weights only if they are known now. They may end up in `room`.
  constexpr ConvLayer known_layer(const Packing& packing, ValueId weights,
                                  std::vector<std::byte>& room) const {
    ConvLayer layer = packing.layer;
    layer.stage = stage_.whole();
    const std::byte* filter = schedule_->known_bytes(weights);
    const std::byte* bias = schedule_->known_bytes(bias_);
    if (filter == nullptr || bias == nullptr) return layer;

    room.assign(static_cast<std::size_t>(packing.scratch_bytes()), std::byte{});
    layer.weights = packing.filter.from(filter, packing.weight_width(), room.data());
    layer.bias = {bias, static_cast<std::size_t>(packing.bias_bytes)};
    return layer;
  }

  constexpr Status add_layer(const Packing& packing, ValueId weights, Place output) {
    std::vector<std::byte> room;
    const ConvTask task{packing,     known_layer(packing, weights, room),
                        data_,       weights,
                        bias_,       factor_pairs_,
                        tail_.table, tail_.addend,
                        output};
    ARMQ_TRY(schedule_->family().add_conv(*schedule_, task));
    return schedule_->check_limits();
  }

  /// Whether each input pixel of a transposed layer alone makes a patch of the output, and has so
  /// few channels there that the phases would be short of work.
  constexpr bool has_own_patches(const attr::Conv& conv, const Shape& filter) const {
    constexpr Index most_channels = 32, most_taps = 64;
    const auto tiles = [](const WindowAxis& axis) {
      return axis.size == axis.stride && axis.dilation == 1 && axis.before == 0 && axis.after == 0;
    };
    const Index taps = element_count(filter, 1, filter.size() - 1);
    return schedule_->family().fast_ops && conv.groups == 1 && holds_for_all(conv.window, tiles) &&
           taps > 1 && taps <= most_taps && filter[0] <= most_channels &&
           graph_->is_constant(weights_) && graph_->is_constant(bias_) &&
           !schedule_->buffers().is_constant(output_);
  }

  /// A new constant, copied from another.
  constexpr ValueId rearranged(ValueId value, const Shape& shape, const CopyAxes& axes) {
    Tensor made(graph_->dtype(value), shape);
    const CopyJob job = CopyJob::strided(made.dtype(), axes);
    const std::byte* const from = graph_->constant(value).bytes().data();
    reference::copy(job, &from, made.bytes().data(), 0, job.items());
    return graph_->add_constant(std::move(made));
  }

  /// One pointwise layer makes all of each patch, and a copy spreads those out.
  constexpr Status add_patches(Packing packing) {
    ConvGeometry& geometry = packing.layer.geometry;
    const Shape input = geometry.input, strides = output_strides();
    const Index channels = geometry.output_channels, depth = input.back();
    const Index taps = element_count(graph_->shape(weights_)) / (channels * depth);
    CopyAxes spread{{channels, 1, 1}};
    Index tap_stride = channels, pixel_stride = taps * channels;
    for (Index axis = geometry.window.size(); axis > 0; --axis) {
      const Index size = std::exchange(geometry.window[axis - 1], {}).size;
      spread.insert(0, {size, tap_stride, strides[axis]});
      spread.insert(0, {input[axis], pixel_stride, size * strides[axis]});
      tap_stride *= size;
      pixel_stride *= input[axis];
    }
    spread.insert(0, {input[0], pixel_stride, strides[0]});

    geometry.output_channels *= taps;
    packing.filter = {geometry.weights(), dense_strides(geometry.weights())};
    const ValueId weights = rearranged(
        weights_, geometry.weights(),
        {{taps, depth, channels * depth}, {channels, taps * depth, depth}, {depth, 1, 1}});
    if (element_count(graph_->shape(bias_)) > 1)
      bias_ = rearranged(bias_, {taps * channels}, {{taps, 0, channels}, {channels, 1, 1}});
    packing.bias_bytes = bytes_of(*graph_, bias_);
    stage_.repeat_channels(taps);
    set_stage(packing);

    const Index bytes = bytes_of(*graph_, tail_.result);
    const Place patches = schedule_->buffers().add(bytes);
    ARMQ_TRY(add_layer(packing, weights, patches));
    const CopyJob job = CopyJob::strided(graph_->dtype(tail_.result), spread);
    schedule_->add(job, {"spread", {patches}, output_, bytes / 8, job.items()});
    return {};
  }

  constexpr Status add_phases(const Packing& whole) {
    const ConvGeometry& geometry = whole.layer.geometry;
    const Shape output = graph_->shape(graph_->output(tail_.conv));
    std::int64_t phase_bytes = sizeof(Packing);
    for (const WindowAxis& axis : geometry.window) phase_bytes *= std::min(axis.size, axis.stride);
    ARMQ_TRY(graph_->check_room(phase_bytes));
    LeanVector<LeanVector<Phase>> phases;
    Shape counts;
    bool has_gaps = false;
    for (Index axis = 0; axis < geometry.window.size(); ++axis) {
      phases.push_back(phases_of(geometry.window[axis], geometry.input[axis + 1]));
      counts.push_back(std::ssize(phases.back()));
      has_gaps |= counts.back() < std::min(geometry.window[axis].stride, output[axis + 1]);
    }
    if (has_gaps) ARMQ_TRY(add_bias_alone(whole, output));
    if (element_count(counts) == 0) return {};

    const Shape strides = output_strides();
    Shape choice = Shape::filled(counts.size(), 0);
    do {
      Packing part = whole;
      part.layer.output_strides = {strides[0]};
      Index start = 0;
      for (Index axis = 0; axis < counts.size(); ++axis) {
        const Phase& phase =
            phases[static_cast<std::size_t>(axis)][static_cast<std::size_t>(choice[axis])];
        part.layer.geometry.window[axis] = phase.window;
        part.layer.output_strides.push_back(strides[axis + 1] * geometry.window[axis].stride);
        part.filter.first += phase.first_tap * whole.filter.strides[axis + 1];
        part.filter.shape[axis + 1] = phase.window.size;
        part.filter.strides[axis + 1] *= phase.tap_step;
        start += phase.first_output * strides[axis + 1];
      }
      const Index width = size_of(graph_->dtype(tail_.result));
      ARMQ_TRY(add_layer(part, weights_, output_ + start * width));
    } while (advance(choice, counts));
    return {};
  }

  /// Fills the output with what the bias alone gives: zero weights, on a window beside the input.
  constexpr Status add_bias_alone(Packing packing, const Shape& output) {
    ConvGeometry& geometry = packing.layer.geometry;
    geometry.weight_zero_point = 0;
    for (Index axis = 0; axis < geometry.window.size(); ++axis)
      geometry.window[axis] = {.before = output[axis + 1], .after = -geometry.input[axis + 1]};
    packing.filter = {geometry.weights(), dense_strides(geometry.weights())};
    ARMQ_TRY(graph_->check_room(element_count(geometry.weights()) * packing.weight_width()));
    const ValueId zeros = graph_->add_constant(Tensor(graph_->dtype(weights_), geometry.weights()));
    return add_layer(packing, zeros, output_);
  }

  Schedule* schedule_;
  Graph* graph_;
  ConvTail tail_;
  TailStage<Lazy> stage_;
  Place output_;
  Pitch pitch_;
  ValueId data_, weights_, bias_;
  ValueId factor_pairs_{};  ///< The stage's factors, as a constant.
};

}  // namespace armq::detail::planner
