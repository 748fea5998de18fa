#include "cli/differences.hpp"

#include <utility>

#include "armq/analysis/diff/arrays.hpp"
#include "armq/analysis/diff/html_report.hpp"
#include "armq/analysis/diff/json_report.hpp"
#include "armq/analysis/diff/layer_diff.hpp"
#include "armq/analysis/diff/text_report.hpp"
#include "cli/lowering.hpp"
#include "cli/planning.hpp"

namespace armq::cli {

Result<DiffReport> diff_arrays(const NamedTensor& expected, const NamedTensor& actual,
                               const CompareOptions& options) {
  return armq::diff_arrays(expected, actual, options);
}

Result<DiffReport> diff_layers(const Model& source, const Graph& lowered, const Samples& samples,
                               Isa isa, const PlanOptions& planning, const DiffOptions& options) {
  // The limits are those of a run. Its stages also store what a run passes on in registers.
  PlanOptions roomy = planning;
  {
    ARMQ_LET(whole, source.named(plan_model(lowered, isa, planning)));
    roomy.max_arena_bytes = detail::analysis::room_for(whole.max_arena_bytes());
    // A loop keeps the limit that ends it.
    const bool has_loops = lowered.count(Op::while_loop) != 0;
    roomy.max_work = has_loops ? whole.max_work() : detail::analysis::room_for(whole.max_work());
  }
  if (const OtherSide* other = options.against; other != nullptr && other->lowered)
    ARMQ_TRY(detail::analysis::about(other->name, plan_model(*other->lowered, isa, planning)));
  const auto plan = [&](Graph graph) { return plan_model(std::move(graph), isa, roomy); };
  return detail::analysis::diff_layers({source, lowered, samples, plan, lower_model, options});
}

std::string text_of(const DiffReport& report, bool in_colour) {
  return armq::text_of(report, in_colour);
}

std::string json_of(const DiffReport& report) { return armq::json_of(report); }
std::string html_of(const DiffReport& report) { return armq::html_of(report); }

}  // namespace armq::cli
