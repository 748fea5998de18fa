#pragma once

// Fits arrays, as people save them, to a model's inputs.

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "armq/graph/graph.hpp"
#include "cli/model.hpp"

namespace armq::cli {

struct Array {
  std::string source;  ///< For messages: its file, say.
  Tensor tensor;
  bool had_doubles = false;  ///< They were rounded to float32.
};

/// An error starts with the path.
Result<std::vector<Array>> read_arrays(const std::vector<std::string>& paths);

/// Reads a model by `read(batch)`, so that a dynamic batch is that of the arrays.
Result<Model> read_for(std::span<const Array> arrays,
                       const std::function<Result<Model>(Index)>& read);

/// The codes to which a source graph rounds a float input before it does anything else with it.
std::optional<attr::Codes> codes_of_input(const Graph& graph, ValueId input);

/// The inputs of one run, or of several.
class Samples {
 public:
  /// There is an array for each input of the source graph.
  static Result<Samples> fit(std::vector<Array> arrays, const Graph& graph);

  Index count() const { return count_; }
  std::span<const std::byte> bytes(std::size_t input, Index sample) const;

  /// The shape of the results of all samples, which are stacked as the inputs were.
  Result<Shape> stacked(Shape result) const;

 private:
  enum class Stacking : std::uint8_t {
    none,
    new_axis,    ///< [N, 1, C] for [1, C].
    batch_axis,  ///< [N, C] for [1, C].
  };

  struct Input {
    Tensor tensor;
    Index sample_bytes;
  };

  static std::optional<Stacking> stacking_of(const Shape& given, const Shape& wanted);
  Status add(Tensor tensor, const Graph& graph, ValueId input);

  std::vector<Input> inputs_;
  Index count_ = 1;
  Stacking stacking_ = Stacking::none;
};

}  // namespace armq::cli
