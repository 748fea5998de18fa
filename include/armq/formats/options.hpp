#pragma once

#include <span>
#include <string>
#include <vector>

#include "armq/core/named_tensor.hpp"

namespace armq {

struct InputShape {
  std::string name;
  Shape shape;
};

/// Fixes what a model's file leaves open. A dynamic axis takes its size from the first of `shapes`,
/// `inputs` and `batch` that has one.
struct LoadOptions {
  /// The size of a dynamic first axis.
  Index batch = 1;
  /// An array for each input, which may hold several samples. Only their shapes are read.
  std::span<const NamedTensor> inputs{};
  std::vector<InputShape> shapes{};
  /// Of a .tflite file. Empty: its first subgraph.
  std::string signature{};
  /// In place of `inputs`, for arrays that are not in memory. The names are for messages.
  std::vector<InputShape> input_shapes{};
};

}  // namespace armq
