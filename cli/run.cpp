#include <algorithm>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "armq/formats/file.hpp"
#include "armq/formats/npy.hpp"
#include "armq/runtime/thread_pool.hpp"
#include "cli/planning.hpp"
#include "cli/progress.hpp"
#include "cli/session.hpp"
#include "cli/text.hpp"

namespace armq::cli {
namespace {

namespace fs = std::filesystem;

/// One tensor of the arena, from every sample.
struct Recording {
  std::string file;
  const Plan::Port* port = nullptr;  ///< Null for a step without a result.
  Shape shape{};
  std::optional<Tensor> tensor{};  ///< None until it is first computed.

  void record(std::span<std::byte> arena, Index sample) {
    if (port == nullptr) return;
    if (!tensor) tensor.emplace(port->type.dtype, shape);
    const std::span<const std::byte> bytes = port->bytes(arena);
    std::ranges::copy(bytes, tensor->bytes().begin() + sample * std::ssize(bytes));
  }
};

/// One for each output, and then with `--layers` one for each step.
std::vector<Recording> recordings_for(const Plan& plan, bool layers) {
  std::vector<Recording> recordings;
  for (const Plan::Port& output : plan.outputs())
    recordings.push_back({words("output_", recordings.size(), ".npy"), &output});
  if (!layers) return recordings;
  const std::size_t digits = words(plan.steps().size()).size();
  Index count = 0;
  for (const Plan::Step& step : plan.steps()) {
    Recording& recording = recordings.emplace_back();
    if (step.value == ValueId::none) continue;
    std::string number = words(count++);
    number.insert(0, digits - number.size(), '0');
    recording = {words("layer_", number, '_', file_name_part(step.layer), ".npy"), &step.result};
  }
  return recordings;
}

/// The results count against the arena limit, as they lie in memory beside the arena, and the
/// largest twice while it is written.
Status set_shapes(std::vector<Recording>& recordings, const Samples& samples, const Plan& plan,
                  std::int64_t limit) {
  std::int64_t total = 0, extra = plan.arena_bytes();
  for (Recording& recording : recordings) {
    if (recording.port == nullptr) continue;
    ARMQ_LET(shape, samples.stacked(recording.port->type.shape));
    if (!detail::has_at_most(shape, detail::limits::tensor_elements))
      return Error(Errc::limit, "the results of shape ", shape, " are too many for one array");
    recording.shape = shape;
    const std::int64_t bytes = element_count(shape) * size_of(recording.port->type.dtype);
    total += bytes;
    extra = std::max(extra, bytes);
  }
  constexpr std::int64_t slack = std::int64_t{64} << 20;
  if (total + extra - slack <= limit) return {};
  return Error(Errc::limit, "a run and its results would take ", total + extra,
               " bytes, but the arena limit is ", limit);
}

Status run_samples(const Plan& plan, const Samples& samples, std::vector<Recording>& recordings,
                   const Options& options, const Console& console) {
  const std::size_t outputs = plan.outputs().size();
  Arena arena = plan.arena();
  ThreadPool pool(options.plan.threads);
  Progress progress(console, samples.count());
  for (Index sample = 0; sample < samples.count(); ++sample) {
    progress.show(sample);
    if (!options.keep_state) ARMQ_TRY(plan.reset(arena));
    for (std::size_t i = 0; i < plan.inputs().size(); ++i)
      std::ranges::copy(samples.bytes(i, sample), plan.inputs()[i].bytes(arena).begin());
    const Status status = plan.run(arena, &pool, [&](std::size_t step) {
      if (options.layers) recordings[outputs + step].record(arena, sample);
    });
    if (!status) return samples.count() == 1 ? status : status.error().at("sample ", sample);
    for (std::size_t i = 0; i < outputs; ++i) recordings[i].record(arena, sample);
  }
  return {};
}

Status write_files(const std::vector<Recording>& recordings, const fs::path& folder) {
  detail::FileBatch files;
  for (const Recording& recording : recordings)
    if (recording.tensor)
      ARMQ_TRY(files.add(folder / recording.file, write_npy(*recording.tensor)));
  return files.commit();
}

/// Makes the folder and its parents, and takes them away again if the files cannot be written.
Status write_folder(const std::vector<Recording>& recordings, const fs::path& folder) {
  std::error_code why, ignored;
  std::vector<fs::path> missing;
  for (fs::path path = folder;
       path.has_relative_path() && !fs::exists(fs::symlink_status(path, ignored));
       path = path.parent_path())
    missing.push_back(path);
  fs::create_directories(folder, why);
  Status status =
      why ? detail::io_error(folder, "make the folder", why) : write_files(recordings, folder);
  if (!status)
    for (const fs::path& path : missing)
      if (fs::is_directory(path, ignored)) fs::remove(path, ignored);
  return status;
}

}  // namespace

Result<Exit> run(const Options& options, const Console& console) {
  Session session(options, console);
  ARMQ_LET(isa, find_machine_isa(options.isa));
  Result<std::vector<Array>> arrays = read_arrays(options.inputs);
  // A fault of the model's is told before one of the inputs', as when the two are swapped.
  ARMQ_LET(model, session.read(arrays ? *arrays : std::span<const Array>()));
  ARMQ_TRY(arrays);
  ARMQ_LET(samples, session.named(Samples::fit(std::move(*arrays), model.graph)));
  ARMQ_TRY(session.lower(model));

  PlanOptions planning = options.plan;
  planning.optimize = !options.layers;
  ARMQ_LET(plan, session.named(plan_model(std::move(model.graph), isa, planning)));
  std::vector<Recording> recordings = recordings_for(plan, options.layers);
  ARMQ_TRY(session.named(set_shapes(recordings, samples, plan, planning.max_arena_bytes)));
  ARMQ_TRY(session.named(run_samples(plan, samples, recordings, options, console)));
  ARMQ_TRY(write_folder(recordings, options.out));
  return session.finish();
}

}  // namespace armq::cli
