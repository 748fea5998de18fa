#pragma once

#include <cstdint>
#include <map>
#include <string_view>

#include "armq/formats/pt2/names.hpp"
#include "armq/formats/pt2/operators.hpp"

namespace armq::detail::pt2 {

/// Whether a node only checks something, or only computes with sizes, and so makes no tensor.
inline bool is_bookkeeping(Json node) {
  const std::string_view target = Target::short_name(node["target"].text());
  if (target.starts_with("aten._assert_") || target.starts_with("aten.sym_constrain_range"))
    return true;
  return node["outputs"].front().front().key().starts_with("as_sym_");
}

/// Looks through a program before its translation, to name all that armq lacks in one message.
class Survey {
 public:
  static Status of(Json graph) {
    Survey survey;
    ARMQ_TRY(survey.visit(graph, 0));
    if (survey.missing_.empty()) return {};
    Text message = concat("unsupported operator", survey.missing_.size() > 1 ? "s" : "");
    std::string_view separator = ": ";
    for (const auto& [name, missing] : survey.missing_)
      message << std::exchange(separator, ", ") << name << " (" << missing.count
              << (missing.count > 1 ? " nodes, first " : " node, ") << missing.first << ')';
    return Error(Errc::unsupported, message, "; ", survey.remedy());
  }

 private:
  struct Missing {
    std::int64_t count = 0;
    std::string_view first;
  };

  Status visit(Json graph, int depth) {
    if (depth > limits::nesting)
      return Error(Errc::limit, "loops and branches nest more than ", limits::nesting, " deep");
    for (const Json node : graph["nodes"]) {
      if (++nodes_ > limits::source_nodes)
        return Error(Errc::limit, "the program has more than ", limits::source_nodes, " nodes");
      const std::string_view target = node["target"].text();
      if (!is_bookkeeping(node) && Target::named(target).row == nullptr) {
        Missing& missing = missing_[Target::short_name(target)];
        if (missing.count++ == 0) missing.first = node_name(node);
      }
      for (const Json input : node["inputs"])
        if (const Json nested = input["arg"].front()["graph"]) ARMQ_TRY(visit(nested, depth + 1));
    }
    return {};
  }

  std::string_view remedy() const {
    for (const auto& [name, missing] : missing_) {
      if (name.find("choose_qparams") != std::string_view::npos)
        return "the model is quantized dynamically; quantize it statically, with a calibration";
      if (name.find("fake_quant") != std::string_view::npos)
        return "the model still has its observers; call convert_pt2e before the export";
    }
    return "try run_decompositions() on the exported program, or replace those layers";
  }

  std::map<std::string_view, Missing> missing_;
  std::int64_t nodes_ = 0;
};

}  // namespace armq::detail::pt2
