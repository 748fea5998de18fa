#pragma once

// The library's calls that hold the passes, compiled once.

#include <string_view>
#include <vector>

#include "armq/passes/lowering.hpp"
#include "armq/targets/target.hpp"
#include "armq/targets/verdict.hpp"

namespace armq::cli {

Status lower_model(Model& model, const Lowering& lowering = {});
Status spell_in_tosa(Model& model, const Lowering& lowering = {});

/// Those of `lower_model`, then those of `spell_in_tosa` and `respell`.
std::vector<std::string_view> pass_names(const Lowering& lowering);

Status annotate(Graph& graph);

Result<const Target*> target_named(std::string_view name);
Result<Verdict> check_model(Model model, std::string_view target, const Lowering& lowering = {});
Result<Verdict> assess_model(Model model, std::string_view target, const Lowering& lowering = {});
Result<Split> split_model(Model model, std::string_view target, const Lowering& lowering = {});

}  // namespace armq::cli
