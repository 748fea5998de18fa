#include <utility>

#include "armq/runtime/thread_pool.hpp"
#include "cli/planning.hpp"
#include "cli/progress.hpp"
#include "cli/session.hpp"

namespace armq::cli {

Result<Exit> run(const Options& options, const Console& console) {
  Session session(options, console);
  ARMQ_LET(isa, find_machine_isa(options.isa));
  ARMQ_LET(loaded, session.load_with_inputs());
  Model& model = loaded.model;
  const Samples& samples = loaded.samples;
  RunOptions running{.keep_state = options.keep_state, .layers = options.layers};
  if (!options.keep_state) running.threads = threads_for_samples(samples, options.plan.threads);
  if (options.dequantize) running.dequantize = scales_of_outputs(model.graph);
  ARMQ_TRY(session.lower(model));
  if (!options.layers) session.show_planning(model);

  PlanOptions planning = options.plan;
  planning.optimize = !options.layers;
  planning.threads /= running.threads;
  ARMQ_LET(plan, model.named(plan_model(std::move(model.graph), isa, planning)));
  running.max_bytes = plan.max_arena_bytes();
  for (const Text& line : outputs_without_scale(plan, running)) session.warn(line);
  {
    ThreadPool pool(options.plan.threads);
    Progress progress(console, samples.sample_count());
    running.executor = &pool;
    running.before_sample = [&](Index run) { progress.show(samples.samples_before(run)); };
    ARMQ_TRY(session.run_into(options.out, plan, samples, running));
  }
  return session.finish();
}

}  // namespace armq::cli
