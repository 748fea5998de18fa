#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "armq/formats/pt2/operators/movement.hpp"

/// Recurrent layers, unrolled over their sequence.
namespace armq::detail::pt2 {

enum class Cell : std::uint8_t { tanh, relu, gru, lstm };

struct CellWeights {
  ValueId input{}, hidden{}, input_bias{}, hidden_bias{};
};

/// One step. `fed` is the input after its linear layer. The state is the hidden value, and for an
/// LSTM also its memory.
inline Values step(Emitter& b, Cell cell, const CellWeights& weights, ValueId fed,
                   const Values& state) {
  const ValueId recalled = b.linear(state[0], weights.hidden, weights.hidden_bias);
  if (!b.ok()) return state;
  const Index width = b.shape(state[0]).back();
  const auto gate = [&](ValueId all, Index at) {
    return b.slice(all, b.rank(all) - 1, at * width, width);
  };
  const auto add = [&](ValueId x, ValueId y) { return b.op(Op::add, {x, y}); };
  const auto mul = [&](ValueId x, ValueId y) { return b.op(Op::mul, {x, y}); };
  const auto sigmoid = [&](ValueId x) { return b.apply(Function::sigmoid, x); };
  const auto tanh = [&](ValueId x) { return b.apply(Function::tanh, x); };

  const ValueId sums = add(fed, recalled);
  if (cell == Cell::tanh) return {tanh(sums)};
  if (cell == Cell::relu) return {b.relu(sums)};
  const ValueId first = sigmoid(gate(sums, 0));
  const ValueId keep = sigmoid(gate(sums, 1));
  if (cell == Cell::gru) {
    const ValueId reset = mul(first, gate(recalled, 2));
    const ValueId fresh = tanh(add(gate(fed, 2), reset));
    return {add(fresh, mul(keep, b.op(Op::sub, {state[0], fresh})))};
  }
  const ValueId fresh = mul(first, tanh(gate(sums, 2)));
  const ValueId memory = add(mul(keep, state[1]), fresh);
  const ValueId shown = sigmoid(gate(sums, 3));
  return {mul(shown, tanh(memory)), memory};
}

inline Values initial_state(Emitter& b, const Call& c, Cell cell) {
  Values state = cell == Cell::lstm ? c.tensors("hx") : Values{c.tensor("hx")};
  if (cell == Cell::lstm && state.size() != 2)
    b.invalid("an LSTM has two states, not ", state.size());
  return state;
}

template <Cell Kind>
Results recurrent_cell(Emitter& b, const Call& c) {
  const CellWeights weights{c.tensor("w_ih"), c.tensor("w_hh"), c.optional_tensor("b_ih"),
                            c.optional_tensor("b_hh")};
  const ValueId fed = b.linear(c.data(), weights.input, weights.input_bias);
  const Values state = initial_state(b, c, Kind);
  return b.ok() ? step(b, Kind, weights, fed, state) : Values{};
}

/// One layer in one direction, on [time, batch, features]. It leaves the last `state`.
inline ValueId sweep(Emitter& b, Cell cell, const CellWeights& weights, ValueId data, Values& state,
                     bool backwards) {
  constexpr Index nodes_per_step = 16;
  const ValueId fed = b.linear(data, weights.input, weights.input_bias);
  const Index length = b.shape(fed)[0];
  if (!b.spend_nodes(length * nodes_per_step)) return ValueId::none;
  Values outputs(static_cast<std::size_t>(length), ValueId::none);
  for (Index i = 0; i < length; ++i) {
    const Index time = backwards ? length - 1 - i : i;
    state = step(b, cell, weights, b.slice(fed, 0, time, 1), state);
    outputs[static_cast<std::size_t>(time)] = state[0];
  }
  return b.concat(outputs, 0);
}

inline Results recurrent_layers(Emitter& b, const Call& c, Cell cell) {
  const Index directions = c.flag("bidirectional") ? 2 : 1;
  const Index sweeps = c.integer("num_layers") * directions;
  const Index each = c.flag("has_biases") ? 4 : 2;
  const Shape order = c.flag("batch_first") ? Shape{1, 0, 2} : Shape{0, 1, 2};
  const Values list = c.tensors("params");
  const ValueSpan parameters = list;
  const Values initial = initial_state(b, c, cell);
  if (c.flag("train") && c.real("dropout") > 0)
    b.unsupported("it has dropout; call model.eval() before the export");
  if (sweeps < 1 || parameters.size() != sweeps * each)
    b.unsupported("it has ", parameters.size(), " parameters in place of ", sweeps * each,
                  "; armq has no proj_size");

  ValueId data = b.transpose(c.tensor("input"), order);
  std::vector<Values> finals(initial.size());
  Values halves;
  for (Index i = 0; i < sweeps && b.ok(); ++i) {
    const auto parameter = [&](Index at) {
      return at < each ? parameters[i * each + at] : ValueId::none;
    };
    Values state;
    for (const ValueId all : initial) state.push_back(b.slice(all, 0, i, 1));
    halves.push_back(sweep(b, cell, {parameter(0), parameter(1), parameter(2), parameter(3)}, data,
                           state, i % directions == 1));
    for (std::size_t s = 0; s < state.size(); ++s) finals[s].push_back(state[s]);
    if (std::ssize(halves) == directions) data = b.concat(std::exchange(halves, {}), 2);
  }
  Values results{b.transpose(data, order)};
  for (const Values& parts : finals) results.push_back(b.concat(parts, 0));
  return results;
}

template <Cell Kind>
Results recurrent(Emitter& b, const Call& c) {
  return recurrent_layers(b, c, Kind);
}

}  // namespace armq::detail::pt2
