#include <optional>
#include <ostream>
#include <string>
#include <string_view>

#include "armq/runtime/thread_pool.hpp"
#include "cli/planning.hpp"
#include "cli/progress.hpp"
#include "cli/quantization.hpp"
#include "cli/session.hpp"

namespace armq::cli {
namespace {

Result<QuantizeOptions> quantize_options_of(const Options& options) {
  QuantizeOptions made{.sqnr = options.sqnr, .arena_bytes = options.arena, .plan = options.plan};
  for (const Activations activations : {Activations::int16, Activations::mixed})
    if (name_of(activations) == options.precision) made.activations = activations;
  if ((made.activations == Activations::mixed) != (options.sqnr || options.arena))
    return Error(Errc::invalid, "--precision mixed goes with a goal: --sqnr DB or --arena BYTES");
  const std::optional<Isa> firmware =
      options.isa.empty() ? made.firmware : firmware_isa(options.isa);
  if (!firmware)
    return Error(Errc::unsupported, "firmware is for portable or helium, not for '", options.isa,
                 "'");
  made.firmware = *firmware;
  return made;
}

Result<Quantized> quantize_with_progress(const DataSet& set, QuantizeOptions choices,
                                         const std::string& target, const Console& console) {
  ThreadPool pool(choices.plan.threads);
  choices.executor = &pool;
  std::optional<Progress> bar;
  choices.progress = [&](std::string_view stage, Index done, Index total) {
    if (!bar) bar.emplace(console, total, std::string(stage));
    bar->show(done);
    if (done == total) bar.reset();
  };
  return quantize_model(set.model, set.samples, choices, target);
}

}  // namespace

Result<Exit> quantize(const Options& options, const Console& console) {
  ARMQ_LET(choices, quantize_options_of(options));
  Options in_turn = options;
  in_turn.keep_state = true;  // One sample a run, even where a batch could mix them.
  Session session(in_turn, console);
  ARMQ_LET(set, session.load_with_inputs(1));
  ARMQ_LET(made,
           quantize_with_progress(set, choices, options.split ? options.target : "", console));
  const bool is_met = made.shortfall.empty();
  ARMQ_TRY(session.write([&](const WriteOptions& writing) {
    return write_quantized(made, is_met ? options.out : "", options.html, writing);
  }));
  console.out << (options.json ? cli::json_of(made) + '\n' : cli::text_of(made));
  for (const std::string& warning : made.warnings) session.warn(concat(warning));
  return session.finish(is_met ? Exit::done : Exit::found);
}

}  // namespace armq::cli
