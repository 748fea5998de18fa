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

/// The model is first read with its default sizes, to learn of its inputs. That is often the one.
class DataSetLoader {
 public:
  DataSetLoader(const ReadModel& read, std::string name, const DataOptions& options)
      : read_(read),
        name_(std::move(name)),
        options_(options),
        first_(read({{.signature = options.signature}, findings_})) {}

  Result<DataSet> load(const std::vector<std::string>& arguments) && {
    if (!first_ && !is_dynamic()) return first_.error();
    Result<Inputs> inputs =
        InputFinder(wanted(), options_.inflate, Argument::parse(options_.labels).path)
            .find(arguments);
    if (!inputs) return inputs.error().at(name_);
    return std::move(*this).load(std::move(*inputs));
  }

  Result<DataSet> load(Inputs inputs) && {
    if (!first_ && !is_dynamic()) return first_.error();
    const auto finish = [&](Model model, bool in_pieces) -> Result<DataSet> {
      if (options_.prepare) ARMQ_TRY(options_.prepare(model));
      ARMQ_LET(samples, model.named(Samples::stream(inputs.arrays, model.graph,
                                                    {options_.codes, in_pieces})));
      return DataSet{std::move(model), std::move(samples), std::move(inputs.arrays),
                     std::move(inputs.files), std::move(inputs.sample_names)};
    };
    // As one batch, the samples of a stream would not see each other's state.
    if (!is_dynamic() || (options_.keep_state && first_ &&
                          Samples::stream(inputs.arrays, first_->graph, {options_.codes})))
      return finish(std::move(*first_), false);

    std::vector<InputShape> shapes;
    for (const StoredArray& array : inputs.arrays) shapes.push_back({array.name, array.shape});
    if (first_ && suits_first(shapes)) return finish(std::move(*first_), false);
    first_ = Error(Errc::invalid);  // Frees it.
    const LoadFor load_for = [&](const std::vector<InputShape>& sizes) {
      reading::Findings ignored;
      return read_({{.signature = options_.signature, .input_shapes = sizes}, ignored});
    };
    const Index piece = options_.piece == 0 && !inputs.joined.empty() ? 1 : options_.piece;
    ARMQ_LET(sized, BatchCutter(load_for, findings_.inputs, shapes).load(piece));
    for (std::size_t i = 0; i < shapes.size() && !sized.in_pieces; ++i)
      if (shapes[i].name == inputs.joined && findings_.inputs[i].is_dynamic() &&
          sized.model.graph.shape(sized.model.graph.inputs()[i]) == shapes[i].shape)
        return Error(Errc::invalid, inputs.joined, ": its files differ in their first axis, and ",
                     name_, " is not known to treat that as a batch; run each file by itself");
    return finish(std::move(sized.model), sized.in_pieces);
  }

 private:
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

  std::vector<Wanted> wanted() const {
    std::vector<Wanted> all;
    const Values inputs = first_ ? first_->graph.inputs() : Values();
    for (const reading::DeclaredEnd& declared : findings_.inputs) {
      Wanted& next = all.emplace_back(Wanted{declared});
      if (!first_) continue;
      const Graph& graph = first_->graph;
      const ValueId input = inputs[all.size() - 1];
      next.shape = graph.shape(input);
      if (scale_of_input(graph, input)) next.other_type = DType::float32;
      if (const auto codes = codes_of_input(graph, input); codes && options_.codes)
        next.other_type = codes->dtype == DType::int4 ? DType::int8 : codes->dtype;
    }
    return all;
  }

  const ReadModel& read_;
  std::string name_;
  const DataOptions& options_;
  reading::Findings findings_;
  Result<Model> first_;
};

}  // namespace armq::detail::data
