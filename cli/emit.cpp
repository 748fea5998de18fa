#include <filesystem>
#include <string>
#include <utility>

#include "armq/firmware/emit/paths.hpp"
#include "armq/firmware/self_test.hpp"
#include "armq/formats/arrays.hpp"
#include "cli/joined_headers.hpp"
#include "cli/planning.hpp"
#include "cli/session.hpp"

namespace armq::cli {
namespace {

Result<Model> model_to_emit(Session& session, bool is_split) {
  if (is_split) {
    ARMQ_LET(split, session.split());
    return std::move(split.model);
  }
  ARMQ_LET(model, session.load());
  ARMQ_TRY(session.lower(model));
  return std::move(model);
}

/// It loads the model for itself: whole, where the firmware's is split, and gone before that comes.
Result<SelfTest> self_test_for(Options options, const Console& console) {
  options.print_after.clear();
  Session session(options, console);
  ARMQ_LET(model, session.load());
  ARMQ_LET(arrays, read_arrays(options.inputs));
  ARMQ_LET(samples, model.named(Samples::fit(std::move(arrays), model.graph, {options.codes})));
  ARMQ_TRY(session.lower(model));
  // A small limit is meant for the firmware.
  const bool is_raised = options.plan.max_arena_bytes > detail::limits::least_arena_bytes;
  const PlanOptions limits{
      .max_arena_bytes = is_raised ? options.plan.max_arena_bytes : PlanOptions::automatic,
      .max_loop_trips = options.plan.max_loop_trips,
      .max_work = options.plan.max_work};
  const auto plan = [&](Graph graph) {
    return plan_model(std::move(graph), machine_isas().back(), limits);
  };
  return model.named(record_self_test(std::move(model.graph), samples, plan));
}

}  // namespace

Result<Exit> emit(const Options& options, const Console& console) {
  const std::optional<Isa> isa = options.isa.empty() ? Isa::portable : firmware_isa(options.isa);
  if (!isa)
    return Error(Errc::unsupported, "firmware is for portable or helium, not for '", options.isa,
                 "'");
  EmitOptions emitting{
      .name = options.name.empty()
                  ? model_name_for(std::filesystem::path(options.out).stem().string())
                  : options.name,
      .isa = *isa,
      .plan = options.plan,
      .section = options.section,
      .joined_headers = options.copy_headers ? joined_headers() : "",
      .layer_hook = options.layer_hook};
  if (!options.inputs.empty()) emitting.self_test = SelfTest();
  ARMQ_TRY(check_firmware_request(options.out, emitting));
  if (emitting.self_test) {
    ARMQ_LET(test, self_test_for(options, console));
    emitting.self_test = std::move(test);
  }

  Session session(options, console);
  ARMQ_LET(model, model_to_emit(session, options.split));
  session.show_planning(model, true);
  ARMQ_TRY(session.write(options.out, std::move(model), emitting));
  return session.finish();
}

}  // namespace armq::cli
