#pragma once

#include <algorithm>

#include "armq/kernels/ops/chain/shorten.hpp"
#include "armq/planner/chain.hpp"
#include "armq/planner/fusion.hpp"
#include "armq/planner/schedule.hpp"

namespace armq::detail::planner {

constexpr SoftmaxJob softmax_job(const Graph& graph, NodeId node) {
  const Shape shape = graph.shape(graph.input(node));
  const Index last = shape.size() - 1;
  SoftmaxJob job{graph.get<attr::RowSoftmax>(node), graph.dtype(graph.input(node)),
                 element_count(shape, 0, last), shape[last]};
  if (graph.input_count(node) < 3) return job;
  const Shape mask = graph.shape(graph.input(node, 2));
  Index inner = last;
  while (inner > 0 && mask[inner - 1] == shape[inner - 1]) --inner;
  job.mask = {element_count(shape, inner, last), job.rows / element_count(mask, 0, last)};
  return job;
}

constexpr ResizeJob resize_job(const Graph& graph, NodeId node) {
  const Shape from = graph.shape(graph.input(node)), to = graph.shape(graph.output(node));
  const auto [bilinear, y, x] = graph.get<attr::Resize>(node);
  const auto along = [&](Index axis, const attr::ResizeAxis& with) {
    return ResizeJob::Axis{from[axis], to[axis], with.numerator, with.denominator, with.offset};
  };
  return {graph.dtype(graph.input(node)), bilinear, to[0], to[3], along(1, y), along(2, x)};
}

/// Schedules the kernels of a group that is no convolution, matrix product or control flow.
template <class Lazy = void>
class OpSteps {
  template <class Attributes>
  constexpr Attributes get() const {
    return graph_->get<Attributes>(node_);
  }

  template <class Job>
  constexpr void run(Job job, const Launch& call) {
    if (schedule_->is_reproducible()) make_reproducible(job);
    schedule_->add(job, call);
  }

  template <class Job>
  constexpr void run(const Job& job, Index work) {
    run(job, launch(job.items(), work, group_->reads));
  }

 public:
  constexpr OpSteps(Schedule& schedule, const Group& group, Place output)
      : schedule_(&schedule),
        graph_(&schedule.graph()),
        group_(&group),
        node_(group.kind == Group::Kind::resize ? group.nodes[0] : group.last),
        output_(output),
        dtype_(graph_->dtype(graph_->input(node_))),
        from_(graph_->shape(graph_->input(node_))),
        to_(graph_->shape(graph_->output(node_))) {}

  constexpr void add() {
    if (group_->kind == Group::Kind::chain) return chain();
    if (group_->kind == Group::Kind::sum) return sum();
    if (group_->kind == Group::Kind::gate) return gate();
    switch (graph_->op(node_)) {
      case Op::avg_pool:
      case Op::avg_pool2d: return pool(true);
      case Op::max_pool:
      case Op::max_pool2d: return pool(false);
      case Op::argmax: return reduce(Reduction::argmax);
      case Op::reduce_all:
      case Op::reduce_min: return reduce(Reduction::min);
      case Op::reduce_any:
      case Op::reduce_max: return reduce(Reduction::max);
      case Op::reduce_product: return reduce(Reduction::product);
      case Op::reduce_sum: return reduce(Reduction::sum);
      case Op::norm: return norm();
      case Op::resize: return resize();
      case Op::row_softmax: return softmax();
      case Op::gather: return run(GatherJob{indexed_rows()}, copy_work(to_));
      case Op::scatter: return scatter();
      case Op::packed_linear: return packed_linear();
      case Op::concat: return concat();
      case Op::pad: return pad();
      default: return run(shared(rearrangement()), copy_work(to_));
    }
  }

 private:
  constexpr Launch launch(Index items, Index work, ValueSpan reads) const {
    Launch made{name_of(graph_->op(node_)), {}, output_, work, items};
    for (const ValueId read : reads) made.inputs.push_back(schedule_->place(read));
    return made;
  }

  constexpr Pitch pitch(Index read) const {
    return group_->pitches.empty() ? Pitch{} : group_->pitches[static_cast<std::size_t>(read)];
  }

  constexpr CopyJob shared(const CopyJob& job) const {
    return schedule_->threads() == 1 ? job : job.shared(schedule_->threads());
  }

  constexpr Index copy_work(const Shape& shape) const {
    return element_count(shape) * (size_of(dtype_) + 2) / 8;
  }

  /// In eighths, for one element.
  constexpr Index element_work(NodeId node) const {
    const Op op = graph_->op(node);
    if (op == Op::pow || op == Op::fmod || is_function(op)) return 320;
    return op == Op::intdiv || op == Op::divide || op == Op::table ? 8 : 1;
  }

  constexpr void chain() {
    ChainTranslator<Lazy> translator(*graph_, group_->shape, group_->pitches, group_->piece.pitch);
    const bool fits = translator.add(group_->nodes);
    ARMQ_ASSERT(fits);
    ChainJob job = translator.job();
    if (schedule_->family().fast_ops) chain::Shortener<Lazy>(job).run(element_count(to_));
    Index eighths = 1;
    for (const NodeId node : group_->nodes) eighths += element_work(node);

    const Index count = element_count(to_);
    Launch call = launch(job.items(), count * eighths / 8, group_->reads);
    if (group_->nodes.size() > 1) call.kernel = "chain";
    for (Index i = 0; i < job.input_count && group_->piece.concat == NodeId::none; ++i)
      if (job.inputs[i].element_bytes == job.output.element_bytes && !pitch(i) &&
          element_count(graph_->shape(ValueSpan(group_->reads)[i])) == count)
        call.overwritable |= 1U << i;
    run(job, call);
  }

  constexpr void gate() {
    const Gate<Lazy> found(*graph_, group_->nodes[0]);
    GateJob job = found.job;
    Launch call = launch(job.items(), element_count(to_) / 8, group_->reads);
    call.kernel = "gate";
    call.overwritable = 1;
    if (Tensor tables; found.tabulate(tables)) {
      job.form = GateJob::Form::byte_factors;
      call.inputs.push_back(schedule_->place(schedule_->graph().add_constant(std::move(tables))));
    }
    run(job, call);
  }

  /// The bands of rows into which threads share out a single sum. Each adds the rows that it made.
  constexpr Index bands_of(const ReduceJob& job) const {
    constexpr Index fewest_elements = 8192;
    if (job.outer != 1 || schedule_->buffers().is_constant(output_)) return 1;
    Index bands = std::min(schedule_->threads(), job.extent * job.inner / fewest_elements);
    while (bands > 1 && job.extent % bands != 0) --bands;
    return std::max<Index>(bands, 1);
  }

  constexpr void sum() {
    ReduceJob job =
        ReduceJob::of(Reduction::sum, graph_->dtype(group_->reads[0]), group_->shape, 1);
    job.zero_point = group_->zero_point;
    const Index work = element_count(group_->shape) / 4, bands = bands_of(job);
    if (bands == 1) return run(job, work);

    job.outer = bands;
    job.extent /= bands;
    Launch call = launch(job.items(), work, group_->reads);
    call.output = schedule_->buffers().add(bands * job.inner * size_of(DType::int32));
    run(job, call);
    const ReduceJob total = ReduceJob::of(Reduction::sum, DType::int32, {bands, job.inner}, 0);
    run(total, Launch{call.kernel, {call.output}, output_, bands * job.inner / 4, total.items()});
  }

  constexpr void reduce(Reduction reduction) {
    const auto [axis, ignore_nan] = get<attr::Axis>();
    run(ReduceJob::of(reduction, dtype_, from_, axis, ignore_nan), element_count(from_) / 2);
  }

  constexpr void softmax() {
    const SoftmaxJob job = softmax_job(*graph_, node_);
    Launch call = launch(job.items(), job.rows * (job.length + 16), group_->reads);
    call.overwritable = job.recipe.to == dtype_ ? 1 : 0;
    run(job, call);
  }

  constexpr void pool(bool average) {
    const auto with = get<attr::Pool>();
    const PoolOptions options{average, with.ignore_nan, with.divisor, with.input_zero_point,
                              with.output_zero_point};
    Index taps = 1;
    for (Index axis = 0; axis < with.window.size(); ++axis)
      taps *= std::min(with.window[axis].size, from_[axis + 1]);
    // Channels are the lanes of vectors.
    const Index pixels = element_count(to_) / to_.back();
    const PoolJob job = PoolJob::of(dtype_, from_, with.window, options);
    Launch call = launch(job.items(), pixels * taps * ceil_div(to_.back(), 16), group_->reads);
    call.lead = schedule_->family().pool_lead(job);
    schedule_->add(job, call);
  }

  constexpr void norm() {
    const auto with = get<attr::Normalize>();
    const NormJob job{dtype_,
                      from_[0],
                      from_[1],
                      from_[2],
                      with.groups,
                      with.centres,
                      math::to_float(with.share),
                      math::to_float(with.epsilon),
                      math::to_float(with.floor),
                      with.integers};
    Launch call = launch(job.items(), element_count(to_) / 2 + 16 * job.set_count(), group_->reads);
    call.overwritable = 1;
    schedule_->add(job, call);
  }

  constexpr void resize() {
    ResizeJob job = resize_job(*graph_, node_);
    job.gap = group_->piece.pitch.stride - group_->piece.pitch.run;
    if (group_->kind == Group::Kind::resize) {
      const UniformRescale how = *scaling_of(*graph_, group_->last);
      job.rescale = {true, chain::legal(how.factor), how.rounding, how.output_zero_point};
    }
    run(job, element_count(to_));
  }

  constexpr void packed_linear() {
    const PackedLinearJob job{get<attr::Packed>(), from_[0], dtype_ != DType::float32};
    const Index weights = from_[1] * to_[1];
    Launch call = launch(job.items(), weights * (job.rows + 2) / 16, group_->reads);
    call.macs = std::int64_t{weights} * job.rows;
    call.input_type = dtype_;
    run(job, call);
  }

  constexpr IndexedRows indexed_rows() const {
    const Index indices = graph_->shape(kit::GatherNode(*graph_, node_).indices())[1];
    return {from_[0], from_[1], indices, from_[2] * size_of(dtype_)};
  }

  constexpr void scatter() {
    const Shape updates = graph_->shape(kit::ScatterNode(*graph_, node_).updates());
    const ScatterJob job{indexed_rows()};
    const bool is_in_place = schedule_->place(graph_->input(node_)) == output_;
    Launch call =
        launch(job.items(), (is_in_place ? 0 : copy_work(to_)) + copy_work(updates), group_->reads);
    call.overwritable = 1;
    run(job, call);
  }

  /// Copies `part` into the output at `start`.
  constexpr void put(ValueId part, const Shape& start, Pitch gaps = {}) {
    const Shape shape = graph_->shape(part);
    const CopyJob job = shared(CopyJob::place(dtype_, shape, to_, start, gaps.strides(shape)));
    if (schedule_->place(part) == output_ + job.to_offset) return;  // It was made there.
    schedule_->add(job, launch(job.items(), copy_work(shape), {part}));
  }

  constexpr void concat() {
    const Index axis = get<attr::Axis>().axis;
    Shape start = Shape::filled(to_.size(), 0);
    for (Index read = 0; const ValueId part : group_->reads) {
      put(part, start, pitch(read++));
      start[axis] += graph_->shape(part)[axis];
    }
  }

  constexpr void pad() {
    const auto with = get<attr::Pad>();
    const auto fill = [&](Index axis, Index first, Index count) {
      if (count == 0) return;
      const FillJob job = FillJob::slab(dtype_, to_, with.value, axis, first, count);
      schedule_->add(job, launch(job.items(), job.runs * (1 + job.run / 8), {}));
    };
    for (Index axis = 0; axis < to_.size(); ++axis) {
      fill(axis, 0, with.before[axis]);
      fill(axis, with.before[axis] + from_[axis], with.after[axis]);
    }
    put(graph_->input(node_), with.before);
  }

  constexpr CopyJob rearrangement() const {
    switch (graph_->op(node_)) {
      case Op::transpose: return CopyJob::transpose(dtype_, from_, get<attr::Axes>().axes);
      case Op::reverse: return CopyJob::reverse(dtype_, from_, get<attr::Axis>().axis);
      case Op::tile: return CopyJob::tile(dtype_, from_, get<attr::Extents>().extents);
      case Op::slice: {
        const auto [start, size, step] = get<attr::Slice>();
        return CopyJob::slice(dtype_, from_, start, size, step);
      }
      default:
        ARMQ_ASSERT(keeps_order(*graph_, node_) || graph_->op(node_) == Op::fetch);
        return CopyJob::strided(dtype_, {{element_count(to_), 1, 1}});
    }
  }

  Schedule* schedule_;
  const Graph* graph_;
  const Group* group_;
  NodeId node_;
  Place output_;
  DType dtype_;  ///< Of the first input.
  Shape from_, to_;
};

}  // namespace armq::detail::planner
