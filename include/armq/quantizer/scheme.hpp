#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "armq/graph/graph.hpp"

namespace armq {

/// All that turns one float model into integers, with the same bytes on any machine.
struct Scheme {
  /// The codes of an activation.
  struct Codes {
    std::string name;
    DType dtype = DType::int8;
    float scale = 1;
    std::int32_t zero_point = 0;

    Quantization quantization() const { return Quantization::of(dtype, scale, zero_point); }
    bool operator==(const Codes&) const = default;
  };

  /// What equalization multiplied a layer's channels by. Empty: 1.
  struct Gains {
    std::vector<float> inputs, outputs;
    bool operator==(const Gains&) const = default;
  };

  /// The weights of a convolution or a linear layer.
  struct Layer {
    std::string name;
    double fingerprint = 0;               ///< Of the float weights and bias that these stand for.
    Tensor codes{};                       ///< int8, with zero points of 0.
    std::vector<float> scales{}, bias{};  ///< One of each for each output channel.
    Gains gains{};

    bool operator==(const Layer&) const = default;
  };

  /// Recurrent layers have each position written out, for a target without loops.
  bool unrolled = false;
  std::vector<Codes> tensors{};
  std::vector<Layer> layers{};
  std::vector<std::string> files{};  ///< Those that it was read from, the JSON first.
};

/// Marks the tensors of a float graph: `annotate`, or a pipeline of yours that has its halves.
using Annotator = std::function<Status(Graph&)>;

}  // namespace armq
