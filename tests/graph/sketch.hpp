#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "armq/graph/builder.hpp"

namespace armq::testing_graphs {

/// The message of a `Status` or a `Result`, or "ok".
template <class Outcome>
std::string message_of(const Outcome& outcome) {
  return outcome ? "ok" : std::string(outcome.error().message());
}

/// A graph under construction, with inputs made on the spot.
struct Sketch {
  Graph graph;
  Builder b{graph};

  ValueId in(DType dtype, const Shape& shape) { return b.input("x", dtype, shape); }
  ValueId in(const Shape& shape) { return in(DType::float32, shape); }

  /// The type of a value as "int8[1,2]", or the error that failed the graph.
  std::string describe(ValueId value) const {
    if (!graph.status()) return message_of(graph.status());
    return std::string(concat(graph.dtype(value), graph.shape(value)).view());
  }
};

/// Whether `text` holds `part`.
inline testing::AssertionResult says(const std::string& text, std::string_view part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "\"" << text << "\" lacks \"" << part << "\"";
}

}  // namespace armq::testing_graphs
