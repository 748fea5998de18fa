#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "armq/kernels/isa/isa.hpp"
#include "armq/planner/options.hpp"

namespace armq {

/// Inputs, and what the host makes of them. `record_self_test` gives one.
struct SelfTest {
  Index samples = 0;
  /// The inputs and then the outputs of each sample in turn, each filled up to a multiple of 4.
  std::vector<std::byte> bytes{};
  std::vector<float> largest{};  ///< The greatest finite magnitude in each output of floats.
};

struct EmitOptions {
  std::string name = "model";
  Isa isa = Isa::portable;
  PlanOptions plan{};
  std::string section{};  ///< For the constants. Empty: the compiler's own.
  /// The text of armq's headers for firmware, joined, to lie beside the model. Empty: the include
  /// path has them.
  std::string_view joined_headers{};

  // Only a C header has these.
  bool layer_hook = false;
  std::optional<SelfTest> self_test{};
};

}  // namespace armq
