#include <filesystem>
#include <ostream>
#include <utility>

#include "armq/formats/arrays.hpp"
#include "cli/differences.hpp"
#include "cli/planning.hpp"
#include "cli/progress.hpp"
#include "cli/quantization.hpp"
#include "cli/session.hpp"

namespace armq::cli {
namespace {

Result<DiffReport> diff_files(const Options& options) {
  if (options.inputs.size() != 1 || !options.against.empty())
    return Error(Errc::invalid, options.model, ": is an array, so give one more array and no ",
                 "--against; or give a model first");
  if (!options.isa.empty() || options.fuse_rescales || options.codes || options.keep_state ||
      !options.quantization.empty() || !options.print_after.empty() ||
      !options.load.signature.empty() || options.plan != PlanOptions())
    return Error(Errc::invalid, options.model, ": is an array, and nothing is run; --isa, ",
                 "--threads, --codes, --keep-state, --fuse-rescales, --print-after, --signature, ",
                 "--quantization and the limits need a model");
  if (options.zero_point != 0 && options.scale == 0)
    return Error(Errc::invalid, "--zero-point needs --scale");
  ARMQ_LET(arrays, read_arrays({options.model, options.inputs[0]}));
  return cli::diff_arrays(
      arrays[0], arrays[1],
      {{options.scale, options.zero_point}, options.layout, options.tolerance.value_or(0)});
}

Result<OtherSide> read_other_side(const Model& ours, const Options& options) {
  const std::string &path = options.against, &signature = options.load.signature;
  if (is_dump(path)) return read_dump(path);
  std::vector<InputShape> inputs;
  for (const ValueId input : ours.graph.inputs())
    inputs.push_back({words("the input '", ours.graph.name(input), "' of ", ours.name),
                      ours.graph.shape(input)});
  // Another form of the network has the same signatures, or is the chosen one alone.
  Result<Model> other = cli::load(path, {.signature = signature, .input_shapes = inputs});
  if (!other && !signature.empty()) other = cli::load(path, {.input_shapes = inputs});
  ARMQ_LET(model, std::move(other));
  // A scheme may move gains between layers. The float original then needs them too, to be alike.
  if (std::error_code ignored;
      !options.quantization.empty() && std::filesystem::equivalent(path, options.model, ignored)) {
    ARMQ_LET(scheme, read_scheme(options.quantization));
    ARMQ_TRY(apply_gains(model, scheme));
  }
  ARMQ_TRY(cli::lower_model(model));
  return OtherSide::of(std::move(model));
}

Result<DiffReport> diff_model(const Options& options, const Console& console, Session& session) {
  if (options.scale != 0 || options.zero_point != 0 || !options.layout.empty())
    return Error(Errc::invalid, "--scale, --zero-point and --layout describe two arrays; a model ",
                 "has its own");
  ARMQ_LET(isa, find_machine_isa(options.isa));
  // One sample at a time, so that a layer looks the same however many there are. A dump, though,
  // is of the whole batch.
  const bool is_whole = !options.against.empty() && is_dump(options.against);
  ARMQ_LET(loaded, session.load_with_inputs(is_whole ? detail::limits::tensor_elements : 1));
  Model lowered = loaded.model;
  ARMQ_TRY(session.lower(lowered));
  session.show_planning(lowered);
  const auto diff_with = [&](const OtherSide* other) {
    Progress progress(console, loaded.samples.sample_count());
    const auto show = [&](Index run) { progress.show(loaded.samples.samples_before(run)); };
    return diff_layers(
        loaded.model, lowered.graph, loaded.samples, isa, options.plan,
        {other, options.tolerance, options.plan.max_arena_bytes, options.keep_state, show});
  };
  if (options.against.empty()) return diff_with(nullptr);
  ARMQ_LET(other, read_other_side(loaded.model, options));
  session.add_sources(other.files);
  return diff_with(&other);
}

Result<bool> holds_an_array(const std::string& path) {
  ARMQ_LET(file, read_file(path));
  return detail::as_text(file).starts_with(detail::npy::magic);
}

}  // namespace

Result<Exit> diff(const Options& options, const Console& console) {
  Session session(options, console);
  session.add_sources({options.model});
  ARMQ_LET(is_array, holds_an_array(options.model));
  ARMQ_LET(report, is_array ? diff_files(options) : diff_model(options, console, session));
  if (!options.html.empty()) {
    const std::string page = cli::html_of(report);
    ARMQ_TRY(session.write(options.html, std::as_bytes(std::span(page))));
  }
  console.out << (options.json ? cli::json_of(report) + '\n'
                               : cli::text_of(report, console.out_has_colour));
  return session.finish(report.parts() ? Exit::found : Exit::done);
}

}  // namespace armq::cli
