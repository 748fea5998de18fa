#pragma once

#include <boost/mp11/algorithm.hpp>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/core/lean/pools.hpp"
#include "armq/core/limits.hpp"
#include "armq/core/result.hpp"
#include "armq/core/tensor.hpp"
#include "armq/graph/ids.hpp"
#include "armq/graph/op.hpp"
#include "armq/graph/recipe.hpp"
#include "armq/graph/records.hpp"

namespace armq {

/// One network, from its source form to TOSA. Every value has one definition and a list of its
/// uses, so an edit costs no more than what it touches. A block sees only its own inputs, its own
/// nodes' outputs, and constants.
///
/// Most accessors return copies, which stay good while the graph grows. References and string
/// views last until the next constant or name is added.
class Graph {
 public:
  /// State that lasts from one run to the next. `initial` is a constant, or none for zeros.
  struct Variable {
    Type type;
    NameId name{};
    ValueId initial{};
  };

  constexpr Graph() {
    values_.add({});
    nodes_.add({});
    uses_.add({});
    names_.add({});
    tensors_.add({});
    channels_.add({});
    add_block();
  }

  /// An empty graph that rounds as this one does, and may grow as large.
  constexpr Graph blank() const {
    Graph made;
    made.recipe_ = recipe_;
    made.most_bytes_ = most_bytes_;
    return made;
  }

  // Values

  constexpr Type type(ValueId value) const { return values_[value].type; }
  constexpr DType dtype(ValueId value) const { return values_[value].type.dtype; }
  constexpr Shape shape(ValueId value) const { return values_[value].type.shape; }
  constexpr Index rank(ValueId value) const { return values_[value].type.shape.size(); }
  constexpr Quantization quantization(ValueId value) const {
    return values_[value].type.quantization;
  }
  constexpr void set_type(ValueId value, const Type& type) { values_[value].type = type; }

  /// None for a constant, and for the input of a block.
  constexpr NodeId producer(ValueId value) const { return values_[value].producer; }
  constexpr bool is_made_by(ValueId value, Op wanted) const {
    return op(producer(value)) == wanted;
  }
  constexpr bool is_used(ValueId value) const { return values_[value].first_use != UseId::none; }

  /// A node for each use. The use as a block's output is that block's `yield`.
  constexpr std::vector<NodeId> users(ValueId value) const {
    std::vector<NodeId> found;
    for (UseId use = values_[value].first_use; use != UseId::none; use = uses_[use].next)
      found.push_back(uses_[use].user);
    return found;
  }

  /// The user of a value that has exactly one use; otherwise none.
  constexpr NodeId only_user(ValueId value) const {
    const Use& use = uses_[values_[value].first_use];
    return use.next == UseId::none ? use.user : NodeId::none;
  }

  constexpr void replace_uses(ValueId old_value, ValueId new_value) {
    while (old_value != new_value && is_used(old_value))
      redirect(values_[old_value].first_use, new_value);
  }

  // Constants

  constexpr bool is_constant(ValueId value) const {
    return values_[value].tensor != TensorId::none;
  }
  constexpr const Tensor& constant(ValueId value) const {
    const TensorId tensor = values_[value].tensor;
    return tensor != TensorId::none || pass_.empty() ? tensors_[tensor] : stand_in_for(value);
  }

  constexpr ValueId add_constant(Tensor tensor, NameId name = {}, const Quantization& codes = {}) {
    constant_bytes_ += std::ssize(tensor.bytes());
    if (constant_bytes_ > detail::limits::constant_bytes)
      fail(Error(Errc::limit, "the constants take more than ", detail::limits::constant_bytes,
                 " bytes"));
    const Type type{tensor.dtype(), tensor.shape(), codes};
    return values_.add({.type = type, .name = name, .tensor = tensors_.add(std::move(tensor))});
  }

  /// Of all the constants that are not freed.
  constexpr std::int64_t constant_bytes() const { return constant_bytes_; }

  /// Frees the elements of a constant, which then is none. Its users are left without them.
  constexpr void release_constant(ValueId value) {
    constant_bytes_ -= std::ssize(constant(value).bytes());
    tensors_[std::exchange(values_[value].tensor, TensorId::none)] = Tensor();
  }

  /// Frees the elements of every constant that nothing uses.
  constexpr void release_unused_constants() {
    detail::IdMap<ValueId, char> is_initial;
    for (const Variable& variable : variables_) is_initial[variable.initial] = true;
    for (ValueId value{}; value != values_.next_id(); value = detail::offset(value, 1))
      if (is_constant(value) && !is_used(value) && !is_initial.get(value)) release_constant(value);
  }

  // Quantization by channel

  /// `codes` with a scale and a zero point for each channel along `axis`. No zero points: all 0.
  constexpr Quantization by_channel(Quantization codes, Index axis, std::span<const double> scales,
                                    std::span<const std::int32_t> zero_points = {}) {
    if (scales.empty() || (!zero_points.empty() && zero_points.size() != scales.size())) {
      misuse(NodeId::none, "by_channel needs scales, and a zero point for each or for none");
      return codes;
    }
    Channels channels;
    for (std::size_t c = 0; c < scales.size(); ++c)
      channels.push_back({scales[c], zero_points.empty() ? 0 : zero_points[c]});
    return {1, 0, codes.min, codes.max, channels_.add(std::move(channels)), axis};
  }

  /// Takes over the scales and zero points that another graph holds.
  constexpr ChannelsId copy_channels(const Graph& other, ChannelsId id) {
    return channels_.add(other.channels_[id]);
  }

  constexpr Index channel_count(const Quantization& codes) const {
    return codes.by_channel() ? std::ssize(channels_[codes.channels]) : 1;
  }

  /// The quantization of one channel, whether or not the channels differ.
  constexpr Quantization channel(const Quantization& codes, Index index) const {
    if (!codes.by_channel()) return codes;
    const auto& channel = channels_[codes.channels][static_cast<std::size_t>(index)];
    return {channel.scale, channel.zero_point, codes.min, codes.max};
  }

  // Attributes

  template <class Attributes>
  constexpr AttributesId add_attributes(const Attributes& attributes) {
    constexpr std::uint8_t kind = detail::attribute_kind<Attributes>;
    if constexpr (kind == 0) return {};
    return {kind, attributes_.add(attributes)};
  }

  template <class Attributes>
  constexpr Attributes get(AttributesId id) const {
    constexpr std::uint8_t kind = detail::attribute_kind<Attributes>;
    if (id.kind != kind) misuse(NodeId::none, "reads attributes of the wrong kind");
    if (id.kind != kind || kind == 0) return {};
    return attributes_.at<Attributes>(id.index);
  }

  template <class Attributes>
  constexpr Attributes get(NodeId node) const {
    const AttributesId id = nodes_[node].operation.attributes;
    if (id.kind == detail::attribute_kind<Attributes>) return get<Attributes>(id);
    misuse(node, "has no attributes of the kind that is read");
    return {};
  }

  template <class Attributes>
  constexpr void set(NodeId node, const Attributes& attributes) {
    if (detail::info(op(node)).attributes != detail::attribute_kind<Attributes>)
      return misuse(node, "has no attributes of the kind that is set");
    nodes_[node].operation.attributes = add_attributes(attributes);
  }

  /// Calls `visitor` with the attributes, whatever their kind.
  template <class Visitor>
  constexpr decltype(auto) visit(AttributesId id, const Visitor& visitor) const {
    namespace mp = boost::mp11;
    return mp::mp_with_index<mp::mp_size<detail::AttributeKinds>>(id.kind, [&](auto kind) {
      return visitor(get<detail::TypeAt<detail::AttributeKinds, decltype(kind)::value>>(id));
    });
  }

  // Nodes

  constexpr Operation operation(NodeId node) const { return nodes_[node].operation; }
  constexpr Op op(NodeId node) const { return nodes_[node].operation.op; }
  constexpr bool on_reals(NodeId node) const { return nodes_[node].operation.on_reals; }
  constexpr bool is_erased(NodeId node) const { return nodes_[node].erased; }
  constexpr BlockId block(NodeId node) const { return nodes_[node].block; }
  constexpr NodeId next(NodeId node) const { return nodes_[node].next; }
  constexpr Index input_count(NodeId node) const { return nodes_[node].input_count; }
  constexpr Index output_count(NodeId node) const { return nodes_[node].output_count; }

  /// None past the last input, so an absent bias is `input(node, 2) == ValueId::none`.
  constexpr ValueId input(NodeId node, Index position = 0) const {
    const Node& entry = nodes_[node];
    if (position >= entry.input_count) return ValueId::none;
    return uses_[detail::offset(entry.first_use, position)].value;
  }

  constexpr ValueId output(NodeId node, Index position = 0) const {
    const Node& entry = nodes_[node];
    return position < entry.output_count ? detail::offset(entry.first_output, position)
                                         : ValueId::none;
  }

  constexpr Values inputs(NodeId node) const {
    Values found;
    for (Index i = 0; i < input_count(node); ++i) found.push_back(input(node, i));
    return found;
  }

  constexpr Values outputs(NodeId node) const {
    Values found;
    for (Index i = 0; i < output_count(node); ++i) found.push_back(output(node, i));
    return found;
  }

  constexpr void set_input(NodeId node, Index position, ValueId value) {
    if (position < 0 || position >= input_count(node))
      return misuse(node, "has no input at the position that is set");
    redirect(detail::offset(nodes_[node].first_use, position), value);
  }

  /// Adds a node as it is given, before another. `Builder` also works out and checks its type.
  constexpr NodeId insert(NodeId before, const Operation& operation, ValueSpan inputs,
                          std::span<const Type> outputs, NameId name = {}) {
    if (nodes_.size() == detail::limits::graph_nodes)
      fail(Error(Errc::limit, "the graph grows beyond ", detail::limits::graph_nodes, " nodes"));
    const NodeId node = nodes_.add({.operation = operation,
                                    .block = block(before),
                                    .name = name,
                                    .first_output = values_.next_id(),
                                    .output_count = std::ssize(outputs)});
    put_before(before, node);
    for (const Type& type : outputs) values_.add({.type = type, .name = name, .producer = node});
    attach_inputs(node, inputs);
    return node;
  }

  /// Removes a node whose outputs nothing uses.
  constexpr void erase(NodeId node) {
    if (op(node) == Op::yield || is_erased(node)) return misuse(node, "is no node to erase");
    for (Index i = 0; i < output_count(node); ++i)
      if (is_used(output(node, i))) return misuse(node, "is erased while its output is used");
    detach_inputs(node);
    take_out(node);
    nodes_[node].erased = true;
  }

  /// Makes a node the last of its block. Its users have to follow it there.
  constexpr void move_to_end(NodeId node) {
    take_out(node);
    put_before(yield(block(node)), node);
  }

  /// The nodes of one block in order, without its `yield`.
  constexpr std::vector<NodeId> nodes(BlockId block) const {
    std::vector<NodeId> found;
    for (NodeId node = blocks_[block].first; node != yield(block); node = next(node))
      found.push_back(node);
    return found;
  }

  /// The nodes of all blocks for which `wanted(node)` holds, in order. A loop or a branch comes
  /// before the nodes within it.
  template <class Predicate>
    requires requires(const Predicate& wanted) { wanted(NodeId{}); }
  constexpr std::vector<NodeId> find(const Predicate& wanted) const {
    std::vector<NodeId> found;
    std::vector<NodeId> pending{blocks_[BlockId::main].first};
    while (!pending.empty()) {
      NodeId node = pending.back();
      pending.pop_back();
      for (const Node* entry = &nodes_[node]; entry->operation.op != Op::yield;
           entry = &nodes_[node]) {
        if (wanted(node)) found.push_back(node);
        if (entry->operation.attributes.kind != detail::attribute_kind<attr::Blocks>) {
          node = entry->next;
          continue;
        }
        const auto blocks = get<attr::Blocks>(node);
        pending.push_back(entry->next);
        pending.push_back(blocks_[blocks.second].first);
        node = blocks_[blocks.first].first;
      }
    }
    return found;
  }

  constexpr std::vector<NodeId> find(Op wanted) const {
    return find([&](NodeId node) { return op(node) == wanted; });
  }

  constexpr std::vector<NodeId> nodes() const {
    return find([](NodeId) { return true; });
  }

  constexpr Index count(Op wanted) const { return std::ssize(find(wanted)); }

  // Blocks

  constexpr BlockId add_block() {
    const NodeId end = nodes_.add({.operation = {Op::yield}, .block = blocks_.next_id()});
    return blocks_.add({.first = end, .yield = end});
  }

  constexpr bool has_blocks(NodeId node) const {
    return nodes_[node].operation.attributes.kind == detail::attribute_kind<attr::Blocks>;
  }

  /// The node that ends a block. To append to the block, insert before it.
  constexpr NodeId yield(BlockId block = BlockId::main) const { return blocks_[block].yield; }
  constexpr NodeId first(BlockId block) const { return blocks_[block].first; }
  constexpr Values inputs(BlockId block = BlockId::main) const { return blocks_[block].inputs; }
  constexpr Values outputs(BlockId block = BlockId::main) const { return inputs(yield(block)); }

  constexpr ValueId add_input(BlockId block, const Type& type, NameId name = {}) {
    blocks_[block].inputs.push_back(values_.add({.type = type, .name = name}));
    return blocks_[block].inputs.back();
  }

  /// Only one that nothing uses.
  constexpr void erase_input(BlockId block, Index position) {
    blocks_[block].inputs.erase(blocks_[block].inputs.begin() + position);
  }

  constexpr void set_outputs(BlockId block, ValueSpan outputs) {
    detach_inputs(yield(block));
    attach_inputs(yield(block), outputs);
  }

  // Names. Every node and value that stems from one layer of the source has that layer's name.

  constexpr NameId add_name(std::string_view name) { return names_.add(concat(name)); }
  constexpr std::string_view name(NameId id) const { return names_[id].view(); }
  constexpr std::string_view name(ValueId value) const { return name(name_id(value)); }
  constexpr std::string_view name(NodeId node) const { return name(name_id(node)); }
  constexpr NameId name_id(ValueId value) const { return values_[value].name; }
  constexpr NameId name_id(NodeId node) const { return nodes_[node].name; }
  constexpr void set_name(ValueId value, NameId name) { values_[value].name = name; }
  constexpr void set_name(NodeId node, NameId name) { nodes_[node].name = name; }

  /// `name_of` the operator, or the name of the `CustomOp`.
  constexpr std::string_view op_name(const Operation& operation) const {
    if (operation.attributes.kind == detail::attribute_kind<attr::Routine>)
      return get<attr::Routine>(operation.attributes).definition->name;
    if (operation.attributes.kind != detail::attribute_kind<attr::Custom>)
      return name_of(operation.op);
    return get<attr::Custom>(operation.attributes).definition->name;
  }
  constexpr std::string_view op_name(NodeId node) const { return op_name(operation(node)); }

  /// An output of the graph keeps its name, whichever value comes to supply it.
  constexpr std::string_view output_name(Index position) const {
    const NameId given = output_names_.get(position);
    return given == NameId::none ? name(input(yield(), position)) : name(given);
  }

  constexpr void set_output_name(Index position, NameId name) { output_names_[position] = name; }

  // The graph as a whole

  constexpr const Recipe& recipe() const { return recipe_; }
  constexpr void set_recipe(const Recipe& recipe) { recipe_ = recipe; }

  constexpr const std::vector<Variable>& variables() const { return variables_; }
  constexpr attr::Variable add_variable(const Variable& variable) {
    variables_.push_back(variable);
    return {std::ssize(variables_) - 1};
  }
  constexpr Variable variable(attr::Variable which) const {
    return variables_[static_cast<std::size_t>(which.index)];
  }
  /// Its reads and writes are the caller's to bring in line.
  constexpr void set_variable(attr::Variable which, const Variable& variable) {
    variables_[static_cast<std::size_t>(which.index)] = variable;
  }
  /// Keeps the first `count`. No node may use the others.
  constexpr void keep_variables(Index count) {
    while (std::ssize(variables_) > count) variables_.pop_back();
  }
  constexpr void set_initial(attr::Variable variable, ValueId constant) {
    variables_[static_cast<std::size_t>(variable.index)].initial = constant;
  }

  /// What the user should know of a graph that still runs.
  constexpr const std::vector<Text>& warnings() const { return warnings_; }
  constexpr void warn(Text warning) { warnings_.push_back(std::move(warning)); }

  /// For a reader: lets the graph grow only in proportion to the file that it came from.
  constexpr void limit_growth(std::int64_t file_bytes) {
    namespace limits = detail::limits;
    most_bytes_ = bytes() + limits::free_growth_bytes + limits::growth_factor * file_bytes;
  }

  /// Ask before adding what the shapes, and not the constants, give the size of.
  constexpr Status check_room(std::int64_t more_bytes) const {
    if (bytes() + more_bytes <= most_bytes_) return {};
    return Error(Errc::limit, "the model would grow by more than ", detail::limits::growth_factor,
                 " times its file's size plus ", detail::limits::free_growth_bytes >> 20, " MiB");
  }

  /// The first error in building the graph. It stays, so a run of edits needs only one check.
  constexpr const Status& status() const { return status_; }
  constexpr void fail(Error error) {
    if (status_) status_ = std::move(error);
  }
  /// The same for an edit that breaks a rule. The error names the pass that is running, if any.
  constexpr void fail_for_rule(const Error& error) {
    if (pass_.empty() || error.code() != Errc::invalid) return fail(error);
    fail(error.at("pass ", pass_));
  }

  /// The name of the pass that is changing the graph, or nothing.
  constexpr std::string_view running_pass() const { return pass_; }
  constexpr void set_running_pass(std::string_view name) { pass_ = name; }

 private:
  using UseId = detail::records::UseId;
  using TensorId = detail::records::TensorId;
  using Use = detail::records::Use;
  using Node = detail::records::Node;
  using Channels = detail::LeanVector<detail::records::Channel>;

  /// A call that cannot be right. It fails the pass that makes it, and otherwise stops the program.
  constexpr void misuse(NodeId node, std::string_view what) const {
    Error error(Errc::invalid, what);
    if (node != NodeId::none) error = error.at(op(node));
    if (!name(node).empty()) error = error.at(name(node));
    if (pass_.empty()) Status(error).require();
    edited().fail_for_rule(error);
  }

  /// Zeros of the value's type, with which a failed pass can run to its end.
  constexpr const Tensor& stand_in_for(ValueId value) const {
    misuse(NodeId::none,
           concat("reads the elements of '", name(value), "', which is no constant").view());
    for (const Tensor& zeros : stand_ins_)
      if (zeros.dtype() == dtype(value) && zeros.shape() == shape(value)) return zeros;
    edited().stand_ins_.reserve(64);  // The pass may still hold earlier ones.
    edited().stand_ins_.push_back(Tensor(dtype(value), shape(value)));
    return stand_ins_.back();
  }

  /// Only while a pass runs, which proves that the graph is no const object.
  constexpr Graph& edited() const { return const_cast<Graph&>(*this); }

  constexpr std::int64_t bytes() const {
    return constant_bytes_ + detail::limits::node_bytes * nodes_.size();
  }

  constexpr void put_before(NodeId before, NodeId node) {
    const NodeId previous = std::exchange(nodes_[before].previous, node);
    (previous == NodeId::none ? blocks_[block(node)].first : nodes_[previous].next) = node;
    nodes_[node].previous = previous;
    nodes_[node].next = before;
  }

  constexpr void take_out(NodeId node) {
    const Node& entry = nodes_[node];
    nodes_[entry.next].previous = entry.previous;
    (entry.previous == NodeId::none ? blocks_[entry.block].first : nodes_[entry.previous].next) =
        entry.next;
  }

  constexpr void link(UseId id, ValueId value) {
    Use& use = uses_[id];
    use = {value, use.user, UseId::none, values_[value].first_use};
    if (use.next != UseId::none) uses_[use.next].previous = id;
    values_[value].first_use = id;
  }

  constexpr void unlink(UseId id) {
    const Use& use = uses_[id];
    (use.previous == UseId::none ? values_[use.value].first_use : uses_[use.previous].next) =
        use.next;
    if (use.next != UseId::none) uses_[use.next].previous = use.previous;
  }

  constexpr void redirect(UseId use, ValueId value) {
    unlink(use);
    link(use, value);
  }

  constexpr void attach_inputs(NodeId node, ValueSpan inputs) {
    nodes_[node].first_use = uses_.next_id();
    nodes_[node].input_count = inputs.size();
    for (const ValueId value : inputs) link(uses_.add({.user = node}), value);
  }

  constexpr void detach_inputs(NodeId node) {
    for (Index i = 0; i < input_count(node); ++i) unlink(detail::offset(nodes_[node].first_use, i));
  }

  detail::Pool<ValueId, detail::records::Value> values_;
  detail::Pool<NodeId, Node> nodes_;
  detail::Pool<UseId, Use> uses_;
  detail::Pool<BlockId, detail::records::BlockRecord> blocks_;
  detail::Pool<NameId, Text> names_;
  detail::Pool<TensorId, Tensor> tensors_;
  detail::Pool<ChannelsId, Channels> channels_;
  detail::Pools<detail::AttributeKinds> attributes_;
  detail::IdMap<Index, NameId> output_names_;
  std::vector<Variable> variables_;
  std::vector<Text> warnings_;
  Recipe recipe_;
  Status status_;
  std::string_view pass_;
  detail::LeanVector<Tensor> stand_ins_;
  std::int64_t constant_bytes_ = 0;
  std::int64_t most_bytes_ = INT64_MAX;
};

}  // namespace armq
