#include <optional>
#include <ostream>
#include <utility>

#include "armq/analysis/eval/evaluation.hpp"
#include "armq/runtime/thread_pool.hpp"
#include "cli/planning.hpp"
#include "cli/progress.hpp"
#include "cli/session.hpp"

namespace armq::cli {
namespace {

/// By its name, or else its position.
Result<std::size_t> find_output(const Graph& graph, const std::string& wanted) {
  std::vector<std::string_view> names;
  names.reserve(graph.outputs().size());
  for (Index i = 0; i < std::ssize(graph.outputs()); ++i) names.push_back(graph.output_name(i));
  if (wanted.empty()) return 0;
  for (std::size_t i = 0; i < names.size(); ++i)
    if (names[i] == wanted) return i;
  for (std::size_t i = 0; i < names.size(); ++i)
    if (words(i) == wanted) return i;
  return Error(Errc::invalid, "has no output '", wanted, "'; give a position from 0, or ",
               detail::one_of(names));
}

/// All that a `Contender` refers to, but the data.
struct Entrant {
  std::vector<Quantization> scales;
  Index threads;
  Plan plan;
  std::vector<std::size_t> unsigned_outputs;

  static Result<Entrant> of(DataSet& set, std::vector<Quantization> scales, Isa isa,
                            const Options& options) {
    const Index threads = threads_for_samples(set.samples, options.plan.threads);
    PlanOptions planning = options.plan;
    planning.threads /= threads;
    std::vector<std::size_t> unsigned_outputs = unsigned_outputs_of(set.model.graph);
    ARMQ_LET(plan, set.model.named(plan_model(std::move(set.model.graph), isa, planning)));
    return Entrant{std::move(scales), threads, std::move(plan), std::move(unsigned_outputs)};
  }

  Contender on(const DataSet& set, Executor& pool) const {
    return {set.model.name,  plan, set.samples, scales, &pool, threads, plan.max_arena_bytes(),
            unsigned_outputs};
  }
};

Result<EvalReport> evaluate_files(const Options& options, const Console& console,
                                  Session& session) {
  const EvalFlags& flags = options.eval;
  ARMQ_LET(isa, find_machine_isa(options.isa));
  ARMQ_LET(set, session.load_with_inputs());
  ARMQ_LET(output, set.model.named(find_output(set.model.graph, flags.output)));
  std::vector<Quantization> scales = scales_of_outputs(set.model.graph);
  ARMQ_TRY(session.lower(set.model));
  session.show_planning(set.model);
  ARMQ_LET(ours, Entrant::of(set, std::move(scales), isa, options));
  ThreadPool pool(options.plan.threads);
  const Contender model = ours.on(set, pool);
  ARMQ_LET(layout, layout_of(model, output, !flags.labels.empty()));

  std::vector<std::string> classes;
  if (!flags.classes.empty()) {
    ARMQ_LET(names, cli::read_class_names(flags.classes, layout.classes()));
    classes = std::move(names);
  }
  if (std::ssize(set.sample_names) != layout.samples) set.sample_names.clear();
  Labels labels;
  if (!flags.labels.empty()) {
    ARMQ_LET(found,
             cli::read_labels(flags.labels, {layout.samples, layout.classes(), set.sample_names,
                                             classes, flags.label_column, flags.label_offset}));
    labels = std::move(found);
  }
  session.add_sources({path_in(flags.labels), flags.classes});

  const auto compare_with = [&](const Contender* other) {
    Progress progress(console, layout.samples);
    return evaluate(model, {labels, other, output, classes, set.sample_names,
                            [&](Index done) { progress.show(done); }});
  };
  if (options.against.empty()) return compare_with(nullptr);
  // Another form of the network has the same signatures, or is the chosen one alone.
  DataOptions loading{.codes = options.codes, .signature = options.load.signature};
  Result<DataSet> loaded = cli::load_like(options.against, set, loading);
  if (!loaded && !std::exchange(loading.signature, {}).empty())
    loaded = cli::load_like(options.against, set, loading);
  ARMQ_LET(other_set, std::move(loaded));
  session.add_sources(other_set.model.files);
  scales = scales_of_outputs(other_set.model.graph);
  ARMQ_TRY(cli::lower_model(other_set.model));
  ARMQ_LET(theirs, Entrant::of(other_set, std::move(scales), isa, options));
  const Contender other = theirs.on(other_set, pool);
  return compare_with(&other);
}

}  // namespace

Result<Exit> eval(const Options& options, const Console& console) {
  if (options.eval.labels.empty() && options.against.empty())
    return Error(Errc::invalid,
                 "give --labels, or --against another model; see `armq eval --help`");
  Session session(options, console);
  ARMQ_LET(report, evaluate_files(options, console, session));
  const std::optional<Index> count =
      report.has_labels ? report.accuracy.right : report.against->same_answers;
  if (options.eval.at_least && !count)
    return Error(Errc::invalid, options.model, ": gives no classes, so --at-least has no meaning");
  if (!options.html.empty()) {
    const std::string page = cli::html_of(report);
    ARMQ_TRY(session.write(options.html, std::as_bytes(std::span(page))));
  }
  for (const std::string& warning : report.warnings)
    session.warn(concat(warning, warning.ends_with("1 to them") ? " with --label-offset" : ""));
  console.out << (options.json ? cli::json_of(report) + '\n' : cli::text_of(report));
  const bool falls_short = options.eval.at_least && report.share(*count) < *options.eval.at_least;
  if (falls_short && !options.json)
    console.out << words('\n', report.has_labels ? "Top-1 accuracy" : "The agreement",
                         " is below the ", 100 * *options.eval.at_least, "% of --at-least.\n");
  return session.finish(falls_short ? Exit::found : Exit::done);
}

}  // namespace armq::cli
