#include <utility>

#include "armq/runtime/thread_pool.hpp"
#include "cli/planning.hpp"
#include "cli/progress.hpp"
#include "cli/session.hpp"

namespace armq::cli {
namespace {

Result<RunResults> run_with_progress(const Plan& plan, const Samples& samples,
                                     const Options& options, const Console& console) {
  ThreadPool pool(options.plan.threads);
  Progress progress(console, samples.sample_count());
  return run_samples(
      plan, samples,
      {.keep_state = options.keep_state,
       .layers = options.layers,
       .executor = &pool,
       .max_bytes = options.plan.max_arena_bytes,
       .before_sample = [&](Index run) { progress.show(samples.samples_before(run)); }});
}

}  // namespace

Result<Exit> run(const Options& options, const Console& console) {
  Session session(options, console);
  ARMQ_LET(isa, find_machine_isa(options.isa));
  ARMQ_LET(loaded, session.load_with_inputs());
  Model& model = loaded.model;
  ARMQ_TRY(session.lower(model));
  if (!options.layers) session.show_planning(model);

  PlanOptions planning = options.plan;
  planning.optimize = !options.layers;
  ARMQ_LET(plan, model.named(plan_model(std::move(model.graph), isa, planning)));
  ARMQ_LET(results, model.named(run_with_progress(plan, loaded.samples, options, console)));
  ARMQ_TRY(session.write(options.out, results));
  return session.finish();
}

}  // namespace armq::cli
