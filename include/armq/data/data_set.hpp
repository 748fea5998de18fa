#pragma once

// A model and its data, fitted to each other. This is `load_with_data` without the readers' code.

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "armq/data/arguments.hpp"
#include "armq/data/options.hpp"
#include "armq/data/pieces.hpp"

namespace armq::detail::data {

using ReadModel = std::function<Result<Model>(const reading::Request&)>;

inline std::vector<InputShape> shapes_of(const Inputs& inputs) {
  std::vector<InputShape> shapes;
  shapes.reserve(inputs.arrays.size());
  for (const StoredArray& array : inputs.arrays) shapes.push_back({array.name, array.shape});
  return shapes;
}

/// Puts another model's arrays in the order of these inputs, if both have the same names.
inline void put_in_order(const std::vector<reading::DeclaredEnd>& declared, Inputs& inputs) {
  std::vector<std::string> names;
  names.reserve(declared.size());
  for (const reading::DeclaredEnd& input : declared) names.push_back(short_name(input));
  if (!std::ranges::is_permutation(names, inputs.names)) return;
  for (std::size_t i = 0; i < names.size(); ++i) {
    std::size_t from = i;
    while (inputs.names[from] != names[i]) ++from;
    std::swap(inputs.names[i], inputs.names[from]);
    std::swap(inputs.arrays[i], inputs.arrays[from]);
    std::swap(inputs.scales[i], inputs.scales[from]);
  }
}

/// Reads the model for the shapes of `inputs`, or for pieces of their batch.
inline Result<SizedModel> load_in_pieces(const LoadFor& load,
                                         const std::vector<reading::DeclaredEnd>& declared,
                                         const Inputs& inputs, Index piece) {
  const std::vector<InputShape> shapes = shapes_of(inputs);
  // A folder's files that differ in their first axis may be sequences, which must not meet.
  if (piece == 0 && !inputs.joined.empty()) piece = 1;
  ARMQ_LET(sized, BatchCutter(load, declared, shapes).load(piece));
  const Graph& graph = sized.model.graph;
  for (std::size_t i = 0; i < shapes.size() && !sized.in_pieces; ++i)
    if (shapes[i].name == inputs.joined && declared[i].is_dynamic() &&
        graph.shape(graph.inputs()[i]) == shapes[i].shape)
      return Error(Errc::invalid, inputs.joined, ": its files differ in their first axis, and ",
                   sized.model.name, " is not known to treat that as a batch; run each file by ",
                   "itself");
  return std::move(sized);
}

/// The model is first read with its default sizes, to learn of its inputs. That is often the one.
class DataSetLoader {
 public:
  DataSetLoader(ReadModel read, std::string name, const DataOptions& options)
      : read_(std::move(read)),
        name_(std::move(name)),
        options_(options),
        first_(read_({{.signature = options.signature}, findings_})) {}

  Result<DataSet> load(const std::vector<std::string>& arguments) && {
    if (!first_ && !is_dynamic()) return first_.error();
    const Opener open =
        opener_of(findings_.inputs, first_ ? &first_->graph : nullptr, arguments, options_);
    Result<Inputs> inputs = open();
    if (!inputs) return inputs.error().at(name_);
    ARMQ_LET(set, fit(std::move(*inputs)));
    set.open_again = open;
    return std::move(set);
  }

  /// For the data of another form of the network. Its codes stand for the same reals here.
  Result<DataSet> load_like(const DataSet& other) && {
    if (!first_ && !is_dynamic()) return first_.error();
    ARMQ_LET(inputs, other.open_again());
    if (inputs.arrays.size() != findings_.inputs.size())
      return Error(Errc::invalid, name_, ": its inputs number ", findings_.inputs.size(),
                   ", and those of ", other.model.name, " ", inputs.arrays.size());
    inputs.scales = other.samples.scales();
    put_in_order(findings_.inputs, inputs);
    return fit(std::move(inputs));
  }

 private:
  Result<DataSet> fit(Inputs inputs) {
    SampleOptions sampling{.codes = options_.codes, .scales = inputs.scales};
    const auto finish = [&](Model model, bool in_pieces) -> Result<DataSet> {
      if (options_.prepare) ARMQ_TRY(options_.prepare(model));
      sampling.in_pieces = in_pieces;
      ARMQ_LET(samples, model.named(Samples::stream(inputs.arrays, model.graph, sampling)));
      return DataSet{std::move(model), std::move(samples), std::move(inputs.arrays),
                     std::move(inputs.files), std::move(inputs.sample_names)};
    };
    // As one batch, the samples of a stream would not see each other's state.
    if (!is_dynamic() ||
        (options_.keep_state && first_ && Samples::stream(inputs.arrays, first_->graph, sampling)))
      return finish(std::move(*first_), false);

    if (first_ && suits_first(shapes_of(inputs))) return finish(std::move(*first_), false);
    first_ = Error(Errc::invalid);  // Frees it.
    const LoadFor load_for = [&](const std::vector<InputShape>& sizes) {
      reading::Findings ignored;
      return read_({{.signature = options_.signature, .input_shapes = sizes}, ignored});
    };
    ARMQ_LET(sized, load_in_pieces(load_for, findings_.inputs, inputs, options_.piece));
    return finish(std::move(sized.model), sized.in_pieces);
  }

  bool is_dynamic() const {
    return std::ranges::any_of(findings_.inputs, &reading::DeclaredEnd::is_dynamic);
  }

  bool suits_first(const std::vector<InputShape>& arrays) const {
    const Values inputs = first_->graph.inputs();
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      if (!findings_.inputs[i].is_dynamic()) continue;
      const Result<Shape> shape = reading::shape_for(findings_.inputs[i], arrays[i]);
      if (!shape || *shape != first_->graph.shape(inputs[i])) return false;
    }
    return true;
  }

  ReadModel read_;
  std::string name_;
  const DataOptions& options_;
  reading::Findings findings_;
  Result<Model> first_;
};

}  // namespace armq::detail::data
