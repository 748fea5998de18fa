#pragma once

// From a file of any format to a graph that can be planned or written. No error here names the
// file: that is for the caller, who knows what the user calls it.

#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "armq/formats/detect.hpp"
#include "armq/graph/graph.hpp"

namespace armq::cli {

struct Model {
  Format format;
  Graph graph;
};

/// A dynamic batch becomes `batch`. ONNX's external data lies in `folder`.
Result<Model> read_model(std::span<const std::byte> file, Index batch = 1,
                         const std::filesystem::path& folder = {});

struct Lowering {
  bool fuse_rescales = false;
  std::function<void(std::string_view pass, const Graph&)> observer = {};
};

/// Those of `lower_model` and then those of `spell_in_tosa`.
std::vector<std::string_view> pass_names(const Lowering& lowering);

/// Makes a model ready to plan. A TOSA model is so already.
Status lower_model(Model& model, const Lowering& lowering = {});

/// Leaves a lowered model with only TOSA's operators, and without its float ends.
Status spell_in_tosa(Model& model, const Lowering& lowering = {});

}  // namespace armq::cli
