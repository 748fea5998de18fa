#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/formats/common/shape_arithmetic.hpp"
#include "armq/formats/common/stored.hpp"
#include "armq/graph/builder.hpp"
#include "armq/graph/dead_code.hpp"
#include "armq/graph/validate.hpp"

namespace armq::detail::reading {

/// Bounds memory and time by the size of the file. Parts of a file may refer to one another, so
/// a small one could otherwise name the same large tensor or subgraph without end.
class Allowance {
 public:
  /// What an operator, or one of its operands, counts for.
  static constexpr std::int64_t item_bytes = 256;

  void grant_for(std::size_t file_bytes) { file_bytes_ += static_cast<std::int64_t>(file_bytes); }
  std::int64_t file_bytes() const { return file_bytes_; }

  Status spend(std::int64_t bytes) {
    spent_ += bytes;
    if (spent_ <= 32 * file_bytes_ + (32 << 20)) return {};
    return Error(Errc::limit, "the model unfolds to more than 32 times its size plus 32 MiB");
  }

 private:
  std::int64_t file_bytes_ = 0;
  std::int64_t spent_ = 0;
};

/// Collects the operators that a reader lacks, so that one message can name them all.
class MissingOperators {
 public:
  void add(std::string_view name) { ++counts_[std::string(name.substr(0, 80))]; }

  Status status() const {
    if (counts_.empty()) return {};
    Text list;
    for (const auto& [name, count] : counts_)
      list << (list.empty() ? "" : ", ") << name << " (" << count << ')';
    return Error(Errc::unsupported, "unsupported operators: ", list);
  }

 private:
  std::map<std::string, Index> counts_;
};

/// The graph that one file is becoming.
class Translation {
 public:
  Translation(const Recipe& recipe, std::size_t file_bytes) {
    graph.set_recipe(recipe);
    allowance.grant_for(file_bytes);
  }

  Graph graph;
  Allowance allowance;

  bool ok() const { return static_cast<bool>(graph.status()); }

  /// Fails the graph if `outcome`, a `Status` or a `Result`, is an error.
  bool check(Builder& b, const auto& outcome) const {
    if (!outcome) b.fail(outcome.error());
    return ok();
  }

  bool spend(Builder& b, std::int64_t bytes) { return check(b, allowance.spend(bytes)); }

  /// Starts on one of the file's operators.
  bool begin_layer(Builder& b, std::string_view name, Index operands) {
    if (!ok()) return false;
    b.layer(name);
    if (++layers_ > limits::source_nodes)
      b.fail(Error(Errc::limit, "the model has more than ", limits::source_nodes, " operators"));
    return spend(b, std::ssize(name) + (1 + operands) * Allowance::item_bytes);
  }

  void warn_once(std::string_view warning) {
    const auto same = [&](const Text& given) { return given.view() == warning; };
    if (std::ranges::none_of(graph.warnings(), same)) graph.warn(concat(warning));
  }

  /// An input of the model. Within a graph, int64 is int32.
  ValueId input(Builder& b, std::string_view name, Stored stored, const Shape& shape) {
    if (!begin_layer(b, name, 0) || !check(b, stored_bytes(stored, shape))) return ValueId::none;
    if (!is_held_as_stored(stored))
      return b.fail(Error(Errc::unsupported, "a float input must be float32, and an integer one ",
                          "must have at least 8 bits"));
    if (element_count(shape) == 0)
      return b.fail(Error(Errc::unsupported, "the input of shape ", shape, " has no elements"));
    const ValueId value = b.input(name, info(stored).held, shape);
    return stored == Stored::int64 ? b.cast(value, DType::int32) : value;
  }

  /// Appends `value` to the model's outputs.
  void output(Builder& b, std::string_view name, Stored stored, ValueId value) {
    if (!begin_layer(b, name, 0)) return;
    if (stored == Stored::int64 && graph.dtype(value) == DType::int32)
      value = b.cast(value, DType::int64);
    if (!is_held_as_stored(stored) || graph.dtype(value) != info(stored).held)
      b.fail(Error(Errc::unsupported, "the output is computed as ", graph.dtype(value),
                   ", but declared with another type"));
    graph.set_output_name(std::ssize(outputs_), graph.add_name(name));
    outputs_.push_back(value);
  }

  /// A constant of the file. An int64 one becomes int32, unless it is a bias.
  ValueId constant(Builder& b, Stored stored, const Shape& shape, std::span<const std::byte> bytes,
                   bool is_bias = false) {
    if (!spend(b, std::ssize(bytes) + Allowance::item_bytes)) return ValueId::none;
    Result<Tensor> tensor = decode(stored, shape, bytes);
    if (!check(b, tensor)) return ValueId::none;
    if (tensor->dtype() == DType::float32 && stored != Stored::float32)
      warn_once("float16 weights, and those of other float types, run in float32");
    if (tensor->dtype() != DType::int64 || is_bias) return b.constant(std::move(*tensor));
    std::vector<double> numbers;
    for (Index at = 0; at < tensor->size(); ++at) numbers.push_back(tensor->real(at));
    return saturated(b, {DType::int32, tensor->shape()}, numbers, false);
  }

  /// Evaluates the shape arithmetic among the nodes that lead to `value`, and gives the value
  /// that stands for it from now on.
  ValueId fold(ValueId value) {
    // Ids ascend, so each node is met once, and after the producers of its inputs.
    for (; ok() && unfolded_ <= graph.producer(value); unfolded_ = offset(unfolded_, 1))
      fold_node(unfolded_);
    return folded_.get(value) == ValueId::none ? value : folded_.get(value);
  }

  Result<Graph> finish() && {
    ARMQ_TRY(graph.status());
    graph.set_outputs(BlockId::main, outputs_);
    erase_dead_nodes(graph);
    for (const NodeId node : graph.nodes()) ARMQ_TRY(check_unsaturated(node));
    ARMQ_TRY(check_unsaturated(graph.yield()));
    graph.release_unused_constants();
    graph.limit_growth(allowance.file_bytes());
    ARMQ_TRY(validate(graph));
    return std::move(graph);
  }

 private:
  /// Huge integers are the usual way to say "to the end" in a slice, where saturating is harmless.
  ValueId saturated(Builder& b, const Type& type, std::span<const double> numbers, bool inexact) {
    const ValueId value = b.constant(Tensor(type.dtype, type.shape, numbers));
    const auto beyond = [](double number) { return number < INT32_MIN || number > INT32_MAX; };
    is_saturated_[value] =
        inexact || (type.dtype == DType::int32 && std::ranges::any_of(numbers, beyond));
    return value;
  }

  void fold_node(NodeId node) {
    const ShapeArithmetic arithmetic(graph, node);
    const Type type = graph.type(graph.output(node));
    // Narrow integers wrap around, and are never shapes.
    if (is_integer(type.dtype) && type.dtype != DType::int32) return;
    if (!arithmetic.applies()) return;
    const auto numbers = arithmetic.evaluate();
    if (!numbers) return;
    Builder b(graph, node);
    const ValueId value = saturated(b, type, *numbers, !check_unsaturated(node));
    graph.replace_uses(graph.output(node), value);
    folded_[graph.output(node)] = value;
  }

  Status check_unsaturated(NodeId node) const {
    for (const ValueId input : graph.inputs(node))
      if (is_saturated_.get(input) != 0)
        return Error(Errc::unsupported, graph.name(input), ": integers must fit in 32 bits");
    return {};
  }

  Values outputs_;
  std::int64_t layers_ = 0;
  NodeId unfolded_ = offset(NodeId::none, 1);
  IdMap<ValueId, ValueId> folded_;
  IdMap<ValueId, char> is_saturated_;
};

/// Fails unless `value` has the shape that the file declares, where a negative extent is unknown.
inline void check_declared_shape(Builder& b, ValueId value, const Shape& declared) {
  const Shape shape = b.graph().shape(value);
  const auto agree = [](Index found, Index given) { return given < 0 || found == given; };
  if (!std::equal(shape.begin(), shape.end(), declared.begin(), declared.end(), agree))
    b.fail(Error(Errc::invalid, "the result has shape ", shape, ", but the file says ", declared));
}

}  // namespace armq::detail::reading
