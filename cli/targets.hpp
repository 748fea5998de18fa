#pragma once

#include <cstddef>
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
/// The same for a model that has been read.
Result<Verdict> verdict_of(Session& session, Model model, std::string_view target);

/// The TOSA file, unless the target refuses it.
Result<std::vector<std::byte>> file_of(const Verdict& verdict);

}  // namespace armq::cli
