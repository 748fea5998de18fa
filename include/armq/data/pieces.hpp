#pragma once

// Reads a model for the shapes of its data, with a large dynamic batch cut into pieces.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "armq/data/independence.hpp"
#include "armq/formats/common/request.hpp"
#include "armq/graph/model.hpp"

namespace armq::detail::data {

/// Reads the model for arrays of these shapes.
using LoadFor = std::function<Result<Model>(const std::vector<InputShape>&)>;

struct SizedModel {
  Model model;
  bool in_pieces = false;
};

struct Footprint {
  std::int64_t constant_bytes = 0;
  std::int64_t largest_bytes = 0;  ///< Among the tensors that depend on the inputs.

  static Footprint of(const Graph& graph) {
    Footprint found;
    IdMap<ValueId, char> varies, is_counted;
    const auto mark = [&](ValueId value) {
      varies[value] = true;
      found.largest_bytes = std::max<std::int64_t>(
          found.largest_bytes, element_count(graph.shape(value)) * size_of(graph.dtype(value)));
    };
    for (const ValueId input : graph.inputs()) mark(input);
    for (const NodeId node : graph.nodes(BlockId::main)) {
      for (const ValueId input : graph.inputs(node))
        if (graph.is_constant(input) && std::exchange(is_counted[input], char{1}) == 0)
          found.constant_bytes += std::ssize(graph.constant(input).bytes());
      if (std::ranges::any_of(graph.inputs(node), [&](ValueId v) { return varies.get(v) != 0; }))
        for (const ValueId output : graph.outputs(node)) mark(output);
    }
    return found;
  }
};

class BatchCutter {
 public:
  BatchCutter(const LoadFor& load, const std::vector<reading::DeclaredEnd>& declared,
              const std::vector<InputShape>& arrays)
      : load_(load), declared_(declared), arrays_(arrays) {
    for (std::size_t i = 0; i < arrays.size(); ++i)
      if (has_dynamic_batch(i)) batch_ = std::max(batch_, arrays[i].shape[0]);
  }

  /// A `piece` of 0 leaves a small batch whole, and chooses the pieces of a large one.
  Result<SizedModel> load(Index piece) const {
    Result<Model> whole = load_(arrays_);
    if (whole) {
      if (std::optional<Model> part = cut(whole->graph, batch_, piece, true))
        return SizedModel{std::move(*part), true};
      return SizedModel{std::move(*whole)};
    }
    // The whole is too large for a tensor, or for the export. The next that loads stands for it.
    for (Index batch = batch_; batch > 2;) {
      batch = std::max<Index>(batch / 8, 2);
      const Result<Model> smaller = load_(with_batch(batch));
      if (!smaller) continue;
      if (std::optional<Model> part = cut(smaller->graph, batch, piece, false))
        return SizedModel{std::move(*part), true};
      break;
    }
    if (std::optional<Model> part = cut_around_single_samples())
      return SizedModel{std::move(*part), true};
    return whole.error();
  }

 private:
  static constexpr std::int64_t small_batch_bytes = 1 << 20, cached_bytes = 256 << 10;
  static constexpr Index largest_piece = 32;

  bool has_dynamic_batch(std::size_t input) const {
    const std::optional<Shape>& shape = declared_[input].shape;
    return shape && !shape->empty() && (*shape)[0] == reading::dynamic &&
           shape->size() == arrays_[input].shape.size();
  }

  bool is_cut(std::size_t input) const {
    return has_dynamic_batch(input) && arrays_[input].shape[0] == batch_;
  }

  std::vector<InputShape> with_batch(Index batch) const {
    std::vector<InputShape> arrays = arrays_;
    for (std::size_t i = 0; i < arrays.size(); ++i)
      if (is_cut(i)) arrays[i].shape[0] = batch;
    return arrays;
  }

  /// An input with one sample serves all the others', also where the model does not broadcast it.
  /// That is as if it were repeated, so the proof is of the model with such a batch.
  std::optional<Model> cut_around_single_samples() const {
    if (batch_ < 2) return std::nullopt;
    std::vector<InputShape> repeated = arrays_;
    bool has_single = false;
    for (std::size_t i = 0; i < repeated.size(); ++i) {
      const std::optional<Shape>& declared = declared_[i].shape;
      if (!declared || declared->empty() || (*declared)[0] != reading::dynamic) continue;
      Shape& shape = repeated[i].shape;
      if (shape.size() + 1 == declared->size()) shape.insert(0, 1);
      if (shape.size() != declared->size() || shape[0] != 1) continue;
      shape[0] = batch_;
      has_single = true;
    }
    if (!has_single) return std::nullopt;
    Result<SizedModel> sized = BatchCutter(load_, declared_, repeated).load(1);
    if (!sized || !sized->in_pieces) return std::nullopt;
    return std::move(sized->model);
  }

  std::optional<Model> cut(const Graph& whole, Index batch, Index piece, bool may_stay) const {
    if (batch < 2 || (may_stay && piece >= batch)) return std::nullopt;
    const Values inputs = whole.inputs();
    for (std::size_t i = 0; i < arrays_.size(); ++i)  // Other inputs must not hold samples.
      if (!is_cut(i) && element_count(arrays_[i].shape) != element_count(whole.shape(inputs[i])))
        return std::nullopt;
    if (piece == 0) {
      // A piece stays in the cache, unless the weights do not: then it saves trips through them.
      const auto [weights, largest] = Footprint::of(whole);
      if (may_stay && largest <= std::max(small_batch_bytes, weights)) return std::nullopt;
      const std::int64_t fitting = std::max(cached_bytes, weights) / (largest / batch + 1);
      piece = static_cast<Index>(std::clamp<std::int64_t>(fitting, 1, largest_piece));
      piece = ceil_div(batch_, ceil_div(batch_, piece));
    }
    // A batch of one is special to exporters and to `squeeze`, so two get a second try.
    for (const Index size : {std::min(piece, batch - 1), Index{2}}) {
      if (size >= batch) break;
      Result<Model> part = load_(with_batch(size));
      if (part && IndependenceProof(whole, batch, part->graph, size).holds())
        return std::move(*part);
      if (size == 2) break;
    }
    return std::nullopt;
  }

  const LoadFor& load_;
  const std::vector<reading::DeclaredEnd>& declared_;
  const std::vector<InputShape>& arrays_;
  Index batch_ = 0;
};

}  // namespace armq::detail::data
