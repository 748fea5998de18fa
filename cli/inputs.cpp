#include "cli/inputs.hpp"

#include <algorithm>
#include <utility>

#include "armq/formats/file.hpp"
#include "armq/formats/npy.hpp"
#include "armq/graph/rules/tosa_types.hpp"

namespace armq::cli {
namespace {

Shape without_first_axis(Shape shape) {
  if (!shape.empty()) shape.erase(0);
  return shape;
}

/// The batch that would make an array fit, if the input's first axis were free.
Index batch_of(const Shape& given, const Shape& wanted) {
  if (wanted.empty() || given.size() < wanted.size()) return 1;
  return given[given.size() - wanted.size()];
}

/// The users of an input, beyond those that only rearrange it.
std::vector<NodeId> consumers(const Graph& graph, ValueId input) {
  std::vector<NodeId> found;
  std::vector<NodeId> pending = graph.users(input);
  while (!pending.empty()) {
    const NodeId node = pending.back();
    pending.pop_back();
    if (detail::rules::moves_data(graph.op(node)) && graph.input_count(node) == 1)
      for (const NodeId user : graph.users(graph.output(node))) pending.push_back(user);
    else
      found.push_back(node);
  }
  return found;
}

/// TOSA keeps unsigned data in the signed type, and says so only where it rescales it.
bool is_read_as_unsigned(const Graph& graph, ValueId input) {
  return std::ranges::any_of(consumers(graph, input), [&](NodeId node) {
    return graph.op(node) == Op::rescale && graph.get<attr::Rescale>(node).input_unsigned;
  });
}

/// The floats that round to these codes. Codes of an unsigned type may also come as armq lowers
/// them: signed, with the zero point moved to match.
std::optional<Tensor> reals_of(const Tensor& given, const attr::Codes& codes) {
  const DType dtype = codes.dtype == DType::int4 ? DType::int8 : codes.dtype;
  if (given.dtype() != dtype && given.dtype() != detail::rules::signed_twin(dtype))
    return std::nullopt;
  if (size_of(dtype) > 2) return std::nullopt;  // A float could not tell them apart.
  const std::int64_t moved = detail::min_of(dtype) - detail::min_of(given.dtype());
  Tensor reals(DType::float32, given.shape());
  Index at = 0;
  for (float& real : reals.view<float>())
    real = dequantize(given.integer(at++) + moved, codes.quantization);
  return reals;
}

Status check_range(const Tensor& given, DType dtype) {
  for (Index at = 0, size = given.size(); at < size; ++at)
    if (const std::int64_t value = given.integer(at);
        value < detail::min_of(dtype) || value > detail::max_of(dtype))
      return Error(Errc::invalid, "holds ", value, " at position ", at, ", beyond the range of ",
                   dtype);
  return {};
}

Error misfit(const Tensor& given, const Graph& graph, ValueId input, const Text& hint) {
  return Error(Errc::invalid, "holds ", given.dtype(), given.shape(), ", but the input '",
               graph.name(input), "' is ", graph.dtype(input), graph.shape(input), hint);
}

Result<Tensor> with_type_of(Tensor given, const Graph& graph, ValueId input) {
  const DType from = given.dtype(), to = graph.dtype(input);
  if (from == to) return given;
  if ((to == DType::int4 && from == DType::int8) || (to == DType::int48 && from == DType::int64)) {
    ARMQ_TRY(check_range(given, to));
    return given;
  }
  if (detail::rules::signed_twin(from) == to && is_read_as_unsigned(graph, input)) return given;

  Text hint;
  if (const std::optional<attr::Codes> codes = codes_of_input(graph, input)) {
    if (std::optional<Tensor> reals = reals_of(given, *codes)) return std::move(*reals);
    if (size_of(codes->dtype) <= 2) hint = concat(", or ", codes->dtype, " if already quantized");
  } else if (const Quantization held = graph.quantization(input); held && !held.by_channel()) {
    hint = concat(", quantized with scale ", held.scale, " and zero point ", held.zero_point);
  }
  return misfit(given, graph, input, hint);
}

/// Says so if an array would fit with its channels at the other end.
Text layout_hint(const Shape& given, const Shape& wanted) {
  const Index spatial = wanted.size() - 2, rank = given.size();
  if (spatial < 1 || spatial > 3 || rank <= spatial) return {};
  const Index first = rank - spatial - 1;
  const std::string_view axes =
      std::string_view("DHW").substr(static_cast<std::size_t>(3 - spatial));
  const Text channels_first = concat("NC", axes), channels_last = concat('N', axes, 'C');

  Shape to_front = detail::identity_permutation(rank - 1);
  to_front.insert(first, rank - 1);
  for (const bool is_last : {true, false}) {
    const Shape order = is_last ? to_front : detail::inverse(to_front);
    const Shape turned = detail::permuted(given, order);
    if (std::equal(turned.begin() + first, turned.end(), wanted.begin() + 1))
      return concat("; the data looks like ", is_last ? channels_last : channels_first,
                    ", and the model takes ", is_last ? channels_first : channels_last,
                    ": save numpy.transpose(x, ", order, ")");
  }
  return {};
}

}  // namespace

Result<std::vector<Array>> read_arrays(const std::vector<std::string>& paths) {
  std::vector<Array> arrays;
  for (const std::string& path : paths) {
    ARMQ_LET(file, read_file(path));
    Result<Tensor> tensor = read_npy(file);
    if (!tensor) return tensor.error().at(path);
    arrays.push_back(
        {path, std::move(*tensor), detail::npy::header_of(file)->element.code == "f8"});
  }
  return arrays;
}

Result<Model> read_for(std::span<const Array> arrays,
                       const std::function<Result<Model>(Index)>& read) {
  // The first extent is nearly always right, or of no account, so most models are read once.
  Index batch =
      arrays.empty() || arrays[0].tensor.shape().empty() ? 1 : arrays[0].tensor.shape()[0];
  Result<Model> model = read(batch);
  if (!model && batch != 1) model = read(batch = 1);
  if (!model) return model;

  const Values inputs = model->graph.inputs();
  for (std::size_t i = 0; i < std::min(inputs.size(), arrays.size()); ++i) {
    const Shape wanted = model->graph.shape(inputs[i]);
    const Index asked = batch_of(arrays[i].tensor.shape(), wanted);
    if (!wanted.empty() && wanted[0] == batch && asked != batch) return read(asked);
  }
  return model;
}

std::optional<attr::Codes> codes_of_input(const Graph& graph, ValueId input) {
  std::optional<attr::Codes> found;
  for (const NodeId node : consumers(graph, input)) {
    if (graph.op(node) != Op::quantize) return std::nullopt;
    const auto codes = graph.get<attr::Codes>(node);
    if (codes.quantization.by_channel() || (found && *found != codes)) return std::nullopt;
    found = codes;
  }
  return found;
}

std::optional<Samples::Stacking> Samples::stacking_of(const Shape& given, const Shape& wanted) {
  const bool has_batch_of_one = !wanted.empty() && wanted[0] == 1;
  const Shape sample = without_first_axis(given), bare = without_first_axis(wanted);
  if (given == wanted || (has_batch_of_one && given == bare)) return Stacking::none;
  if (given.empty()) return std::nullopt;
  if (sample == wanted) return Stacking::new_axis;
  // In a list of numbers, another length is more likely a mistake than a batch.
  if (has_batch_of_one && sample == bare && !bare.empty()) return Stacking::batch_axis;
  return std::nullopt;
}

Status Samples::add(Tensor tensor, const Graph& graph, ValueId input) {
  const Shape given = tensor.shape(), wanted = graph.shape(input);
  const std::optional<Stacking> stacking = stacking_of(given, wanted);
  if (!stacking) return misfit(tensor, graph, input, layout_hint(given, wanted));
  if (*stacking != Stacking::none) {
    if (stacking_ != Stacking::none && given[0] != count_)
      return Error(Errc::invalid, "holds ", given[0], " samples, but an earlier input has ",
                   count_);
    count_ = given[0];
    if (stacking_ != Stacking::new_axis) stacking_ = *stacking;
  }
  ARMQ_LET(converted, with_type_of(std::move(tensor), graph, input));
  inputs_.push_back({std::move(converted), element_count(wanted) * size_of(graph.dtype(input))});
  return {};
}

Result<Samples> Samples::fit(std::vector<Array> arrays, const Graph& graph) {
  const Values inputs = graph.inputs();
  if (arrays.size() != inputs.size()) {
    Text list;
    for (const ValueId input : inputs)
      list << (list.empty() ? " (" : ", ") << graph.name(input) << ": " << graph.dtype(input)
           << graph.shape(input);
    return Error(Errc::invalid, "takes ", inputs.size(), inputs.size() == 1 ? " input" : " inputs",
                 list, list.empty() ? "" : ")", ", but got ", arrays.size());
  }
  Samples samples;
  for (std::size_t i = 0; i < inputs.size(); ++i)
    if (const Status status = samples.add(std::move(arrays[i].tensor), graph, inputs[i]); !status)
      return status.error().at(arrays[i].source);
  return samples;
}

std::span<const std::byte> Samples::bytes(std::size_t input, Index sample) const {
  const auto& [tensor, size] = inputs_[input];
  const bool serves_all = std::ssize(tensor.bytes()) == size;
  return {tensor.bytes().data() + (serves_all ? 0 : sample * size), static_cast<std::size_t>(size)};
}

Result<Shape> Samples::stacked(Shape result) const {
  if (stacking_ == Stacking::none) return result;
  if (stacking_ == Stacking::batch_axis && !result.empty() && result[0] == 1) result.erase(0);
  if (result.size() == max_rank)
    return Error(Errc::limit, "results of shape ", result, " cannot be stacked, as an array has ",
                 "at most ", max_rank, " axes; give one sample at a time");
  result.insert(0, count_);
  return result;
}

}  // namespace armq::cli
