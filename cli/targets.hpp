#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/session.hpp"

namespace armq::cli {

/// A model in TOSA, and what a target has against it. Each line names a layer and its kind.
struct Verdict {
  Model model;
  std::string_view target;
  std::vector<std::string> refusals = {};
  std::vector<std::string> warnings = {};
};

/// Reads the session's model, lowers it, and holds it against the target of that name.
Result<Verdict> verdict_of(Session& session, std::string_view target);

}  // namespace armq::cli
