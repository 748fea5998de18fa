#pragma once

#include "armq/graph/sweeps.hpp"
#include "armq/passes/checks.hpp"
#include "armq/planner/attention_steps.hpp"
#include "armq/planner/callout_steps.hpp"
#include "armq/planner/conv_steps.hpp"
#include "armq/planner/fast_family.hpp"
#include "armq/planner/fusion.hpp"
#include "armq/planner/matmul_steps.hpp"
#include "armq/planner/op_steps.hpp"
#include "armq/planner/passes.hpp"
#include "armq/planner/pieces.hpp"
#include "armq/planner/schedule.hpp"
#include "armq/planner/state_uses.hpp"

namespace armq::detail::planner {

/// Lays the blocks of a graph end to end, with jumps between them.
template <class Lazy = void>
class Planner {
 public:
  constexpr Planner(Graph& graph, Isa isa, const Family& family, const PlanOptions& options)
      : graph_(&graph),
        options_(options),
        fusion_(graph, options.optimize, family),
        pieces_(graph, fusion_),
        schedule_(graph, isa, family, options) {}

  constexpr Result<Program> plan() {
    const LeanVector<Group> groups = groups_of(BlockId::main);
    if (options_.optimize) state_.find(*graph_, groups);
    for (const Graph::Variable& variable : graph_->variables()) {
      const Index bytes = element_count(variable.type.shape) * size_of(variable.type.dtype);
      const LeanOptional<RingJob> ring = state_.ring(std::ssize(variables_));
      variables_.push_back(ring ? schedule_.add_ring(*ring, bytes, variable.initial)
                                : schedule_.add_variable(bytes, variable.initial));
    }
    Places inputs;
    for (const ValueId input : graph_->inputs()) {
      inputs.push_back(room_for(input));
      if (options_.external_ends) make_external(inputs.back(), input, inputs.size() - 1);
      schedule_.buffers().use(inputs.back(), 0);
      if (options_.keep_inputs) schedule_.hold_to_end(inputs.back());
    }
    if (schedule_.family().takes_rows) ask_for_rows(graph_->inputs()[0], inputs[0]);
    ARMQ_LET(outputs, add_groups(BlockId::main, groups, inputs));

    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const ValueId value = graph_->input(graph_->yield(), static_cast<Index>(i));
      schedule_.set_layer(graph_->name_id(value));
      if (schedule_.buffers().is_constant(outputs[i]) || schedule_.buffers().is_state(outputs[i]))
        outputs[i] = copy_of(outputs[i], value);
      // Only what is also another end, or a piece of a larger tensor, has to be copied out.
      if (const std::size_t end = inputs.size() + i;
          options_.external_ends && !make_external(outputs[i], value, end))
        make_external(outputs[i] = copy_of(outputs[i], value), value, end);
      schedule_.hold_to_end(outputs[i]);
    }
    return schedule_.finish<Lazy>(inputs, outputs);
  }

 private:
  constexpr LeanVector<Group> groups_of(BlockId block) {
    LeanVector<Group> groups = fusion_.groups(block);
    if (options_.optimize && schedule_.family().tiles_matmul)
      AttentionFinder<Lazy>(*graph_, fusion_, block, groups).merge(attentions_);
    // Rings and variables in place have their own ways with slices and concats.
    if (options_.optimize && schedule_.family().fast_ops && graph_->variables().empty())
      pieces_.find(block, groups);
    return groups;
  }

  /// They lie along the first axis that has several.
  constexpr void ask_for_rows(ValueId input, Place place) {
    Index rows = 1;
    for (const Index extent : graph_->shape(input)) rows = rows == 1 ? extent : rows;
    schedule_.set_layer(graph_->name_id(input));
    schedule_.add(Bands{.input_rows = rows, .row_bytes = bytes_of(*graph_, input) / rows},
                  {"input", {}, place});
    schedule_.bind(input, place);
    schedule_.complete(input);
  }

  constexpr Place room_for(ValueId like) {
    return schedule_.buffers().add(bytes_of(*graph_, like));
  }

  constexpr bool make_external(Place place, ValueId value, std::size_t end) {
    return schedule_.buffers().make_external(place, bytes_of(*graph_, value), end);
  }

  constexpr Place copy_of(Place from, ValueId like) {
    const Place to = room_for(like);
    schedule_.copy(from, to, bytes_of(*graph_, like));
    return to;
  }

  constexpr Places places_of(const Values& values) {
    Places places;
    for (const ValueId value : values) places.push_back(schedule_.place(value));
    return places;
  }

  constexpr void bind(const Values& values, const Places& places) {
    for (std::size_t i = 0; i < values.size(); ++i) schedule_.bind(values[i], places[i]);
  }

  /// Gives the places of the block's outputs.
  constexpr Result<Places> add_block(BlockId block, const Places& inputs) {
    return add_groups(block, groups_of(block), inputs);
  }

  constexpr Result<Places> add_groups(BlockId block, const LeanVector<Group>& groups,
                                      const Places& inputs) {
    bind(graph_->inputs(block), inputs);
    for (const Group& group : groups) {
      if (graph_->has_blocks(group.last)) {
        ARMQ_TRY(add_control_flow(group.last));
        continue;
      }
      const bool is_conv = group.kind == Group::Kind::conv;
      const NodeId head = is_conv ? fusion_.tail(group).conv : group.last;
      schedule_.set_layer(graph_->name_id(head));
      if (const Status status = add_group(group); !status)
        return at_node(*graph_, head, status.error());
    }
    return places_of(graph_->outputs(block));
  }

  constexpr Status add_control_flow(NodeId node) {
    if (graph_->op(node) == Op::cond_if) return add_branch(node);
    return add_loop(node);
  }

  constexpr Status add_group(const Group& group) {
    const NodeId node = group.last;
    if (calls_backend(graph_->op(node))) return add_callout<Lazy>(schedule_, node, options_);
    if (state_.role(node) != StateUses<Lazy>::Role::plain) return add_within_state(group);
    const ValueId input = graph_->input(node), result = graph_->output(node);
    if (graph_->op(node) == Op::variable_write) {
      if (const Place from = schedule_.place(input); from != variable(node))
        schedule_.copy(from, variable(node), bytes_of(*graph_, input));
      return schedule_.check_limits();
    }
    if (graph_->op(node) == Op::guard) return add_guard(node);
    if (graph_->op(node) == Op::routine) return add_routine(node);
    if (group.kind == Group::Kind::alias) {
      const Index start = alias_start(*graph_, node).value_or(group.piece.start);
      schedule_.bind(result, schedule_.place(input) + start * size_of(graph_->dtype(input)));
      return {};
    }

    const Index bytes = bytes_of(*graph_, result);
    const bool reads_state = graph_->op(node) == Op::variable_read;
    const bool may_fold = options_.optimize && !reads_state && graph_->op(node) != Op::fetch;
    const Index before = schedule_.now();
    Place output = given_place(group);
    if (output == Place{})
      output = may_fold ? schedule_.reserve(bytes, group.reads) : room_for(result);
    schedule_.bind(result, output);
    if (reads_state)
      schedule_.copy(variable(node), output, bytes);  // A later write must not change the value.
    else if (group.kind == Group::Kind::attention)
      AttentionSteps<Lazy>(schedule_, attentions_[group.tail], output).add();
    else if (group.kind == Group::Kind::finished)
      schedule_.family().add_finished(schedule_, group, output);
    else if (group.kind != Group::Kind::conv)
      OpSteps<Lazy>(schedule_, group, output).add();
    else if (graph_->op(fusion_.tail(group).conv) == Op::matmul)
      add_matmul<Lazy>(schedule_, fusion_.tail(group), output);
    else
      ARMQ_TRY(ConvSteps<Lazy>(schedule_, fusion_.tail(group), output, group.piece.pitch).add());
    if (schedule_.now() != before && !group.piece.pitch) schedule_.complete(result);
    return schedule_.check_limits();
  }

  /// Where a result has to go, if anywhere. The first part of a concat makes room for all.
  constexpr Place given_place(const Group& group) {
    const NodeId concat = group.piece.concat;
    if (concat == NodeId::none) return given_places_.get(group.last);
    const ValueId whole = graph_->output(concat);
    if (given_places_.get(concat) == Place{}) given_places_[concat] = room_for(whole);
    return given_places_.get(concat) + group.piece.start * size_of(graph_->dtype(whole));
  }

  constexpr Status add_within_state(const Group& group) {
    const NodeId node = group.last;
    if (state_.role(node) == StateUses<Lazy>::Role::idle) return {};
    const ValueId result = graph_->output(node);
    if (graph_->op(node) == Op::variable_read) {
      schedule_.bind(result, variable(node));
    } else if (state_.role(node) == StateUses<Lazy>::Role::push) {
      const Index index = state_.ring_of(node);
      const Place ring = variables_[static_cast<std::size_t>(index)];
      const ValueId fresh = graph_->input(node, 1);
      schedule_.add(*state_.ring(index),
                    {"ring", {schedule_.place(fresh)}, ring, bytes_of(*graph_, fresh) / 4});
      schedule_.bind(result, {ring.buffer, RingJob::header, true});
    } else {
      schedule_.bind(result, schedule_.place(graph_->input(node)));
      OpSteps<Lazy>(schedule_, group, schedule_.place(result)).add();
      schedule_.complete(result);
    }
    return schedule_.check_limits();
  }

  constexpr Status add_routine(NodeId node) {
    const auto call = graph_->get<attr::Routine>(node);
    const ValueId result = graph_->output(node);
    Launch launch{call.definition->name, {}, room_for(result), call.work, call.items,
                  call.scratch_bytes};
    for (const ValueId input : graph_->inputs(node))
      launch.inputs.push_back(schedule_.place(input));
    schedule_.add(
        RoutineCall{{call.definition->number, call.items, call.arguments}, call.definition->run},
        launch);
    schedule_.bind(result, launch.output);
    schedule_.complete(result);
    return schedule_.check_limits();
  }

  constexpr Status add_guard(NodeId node) {
    const auto [fault, low, high] = graph_->get<attr::Guard>(node);
    const ValueId witness = graph_->input(node, graph_->input_count(node) - 1);
    const Index count = element_count(graph_->shape(witness));
    schedule_.add(Guard{{graph_->dtype(witness), count, low, high}, fault},
                  {"guard", {schedule_.place(witness)}, {}, count / 4});
    schedule_.bind(graph_->output(node), schedule_.place(graph_->input(node)));
    return schedule_.check_limits();
  }

  constexpr Place variable(NodeId access) const {
    return variables_[static_cast<std::size_t>(graph_->get<attr::Variable>(access).index)];
  }

  /// A jump whose target is not known yet. Gives its time.
  constexpr Index add_jump(const Launch::Inputs& condition = {}) {
    schedule_.add(Jump{}, {condition.empty() ? "jump" : "branch", condition});
    return schedule_.now();
  }

  constexpr void land(Index jump) { schedule_.jump_at(jump).target = schedule_.now(); }

  /// Runs a block of `node`, and copies its outputs to `results`, which may be among its inputs.
  constexpr Status add_block_into(NodeId node, BlockId block, const Places& inputs,
                                  const Places& results) {
    const Values values = graph_->outputs(block);
    const Index start = schedule_.now();
    ARMQ_LET(outputs, add_block(block, inputs));
    schedule_.set_layer(graph_->name_id(node));
    if (graph_->op(node) == Op::while_loop) {
      // An output that is older than the block may be overwritten before its turn comes.
      for (std::size_t i = 0; i < values.size(); ++i)
        if (outputs[i] != results[i] && schedule_.buffers().is_written_by(outputs[i], start))
          outputs[i] = copy_of(outputs[i], values[i]);
    }
    for (std::size_t i = 0; i < values.size(); ++i)
      if (outputs[i] != results[i])
        schedule_.copy(outputs[i], results[i], bytes_of(*graph_, values[i]));
    return {};
  }

  constexpr Status add_branch(NodeId node) {
    const kit::BranchNode branch(*graph_, node);
    const Place condition = schedule_.place(branch.condition());
    const Places operands = places_of(branch.operands());
    Places results;
    for (const ValueId result : graph_->outputs(node)) results.push_back(room_for(result));

    schedule_.set_layer(graph_->name_id(node));
    const Index to_otherwise = add_jump({condition});
    ARMQ_TRY(add_block_into(node, branch.then_block(), operands, results));
    const Index to_end = add_jump();
    land(to_otherwise);
    ARMQ_TRY(add_block_into(node, branch.else_block(), operands, results));
    land(to_end);
    bind(graph_->outputs(node), results);
    return {};
  }

  /// Whether a loop's body passes a value on as it came.
  constexpr bool is_unchanged(ValueId input, ValueId output) const {
    while (keeps_order(*graph_, graph_->producer(output)))
      output = graph_->input(graph_->producer(output));
    return output == input;
  }

  constexpr Status add_loop(NodeId node) {
    const auto [condition, body] = graph_->get<attr::Blocks>(node);
    const Values entering = graph_->inputs(body), leaving = graph_->outputs(body);
    schedule_.set_layer(graph_->name_id(node));
    Places slots = places_of(graph_->inputs(node));
    for (std::size_t i = 0; i < leaving.size(); ++i)
      if (!options_.optimize || !is_unchanged(entering[i], leaving[i]))
        slots[i] = copy_of(slots[i], leaving[i]);
    for (std::size_t i = 0; i < leaving.size(); ++i)
      if (const NodeId scatter = updating_scatter(*graph_, entering[i], leaving[i]);
          scatter != NodeId::none)
        given_places_[scatter] = slots[i];

    const Index start = schedule_.now(), work_before = schedule_.work();
    ARMQ_LET(verdict, add_block(condition, slots));
    schedule_.set_layer(graph_->name_id(node));
    const Index to_end = add_jump({verdict[0]});
    ARMQ_TRY(add_block_into(node, body, slots, slots));
    const Index trip_work = schedule_.work() - work_before, rows = swept_rows(*graph_, node);
    if (rows == 0)
      schedule_.add(Jump{start, trip_work}, {"repeat"});
    else
      schedule_.add(
          Jump{start, 0, rows},
          {.kernel = "repeat", .work = std::min(trip_work, PTRDIFF_MAX / rows) * (rows - 1)});
    land(to_end);
    for (const Place slot : slots)
      if (!schedule_.buffers().is_constant(slot)) schedule_.buffers().use(slot, schedule_.now());
    bind(graph_->outputs(node), slots);
    if (const Status status = schedule_.check_limits(); !status)
      return at_node(*graph_, node, status.error());
    return {};
  }

  Graph* graph_;
  PlanOptions options_;
  Fusion<Lazy> fusion_;
  PieceFinder<Lazy> pieces_;
  LeanVector<Attention> attentions_;
  Schedule schedule_;
  StateUses<Lazy> state_;
  Places variables_;
  IdMap<NodeId, Place> given_places_;  ///< Of concats, and of scatters that work in place.
};

/// Plans a graph, which it edits. The program's setup steps read that graph's constants.
template <class Lazy = void, class Kernels = ConvKernelList, auto Passes = planner_passes>
constexpr Result<Program> make_program(Graph& graph, Isa isa, const PlanOptions& options,
                                       const Family& family = fast_family<Kernels>) {
  if (options.threads < 1 || options.threads > max_threads)
    return Error(Errc::invalid, "the threads must number 1 to ", max_threads, ", not ",
                 options.threads);
  ARMQ_TRY(check_lowered(graph));
  if (options.optimize) ARMQ_TRY(Passes(graph));
  ARMQ_LET(program, Planner<Lazy>(graph, isa, family, options).plan());
  ARMQ_TRY(graph.status());
  return std::move(program);
}

}  // namespace armq::detail::planner
