#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/runtime/run_samples.hpp"
#include "cli/command.hpp"
#include "cli/data.hpp"
#include "cli/model.hpp"

namespace armq {
struct EmitOptions;
struct SplitFiles;
struct WriteOptions;
}  // namespace armq

namespace armq::cli {

/// What the subcommands share: the library's calls as the options ask for them, the warnings for
/// the console, and the files that were read and so must not be written.
class Session {
 public:
  using Loaded = DataSet;

  Session(const Options& options, const Console& console)
      : options_(options), console_(console), sources_(options.inputs) {}

  /// With the dynamic sizes of `--shape` and `--batch`.
  Result<Model> load();
  /// With the dynamic sizes of the inputs. `piece` is that of `DataOptions`.
  Result<Loaded> load_with_inputs(Index piece = 0);
  void add_sources(const std::vector<std::string>& files);

  Status lower(Model& model);
  /// Prints what `--print-after` asks for among the planner's passes.
  void show_planning(const Model& lowered, bool is_firmware = false) const;
  /// A model that TOSA cannot spell stays as it is, with a warning.
  void spell_if_possible(Model& model);
  /// Loads the model, and gives it to `check_model`, `assess_model` or `split_model`.
  template <class Outcome>
  Result<Outcome> for_target(Result<Outcome> (*call)(Model, std::string_view, const Lowering&)) {
    ARMQ_TRY(target_named(options_.target));
    ARMQ_LET(model, load());
    ARMQ_TRY(check_pass_names(model));
    Result<Outcome> outcome = call(std::move(model), options_.target, lowering());
    if (outcome) warnings_ = outcome->model.graph.warnings();
    return outcome;
  }
  /// For `--target`, with the warnings about the parts.
  Result<Split> split();

  /// Calls `writer` with the options that guard the sources, and with interruptions held off.
  Status write(const std::function<Status(const WriteOptions&)>& writer) const;
  Status write(const std::string& path, std::span<const std::byte> bytes) const;
  Status write(const std::string& folder, const SplitFiles& files) const;
  Status write(const std::string& header, Model lowered, const EmitOptions& emitting) const;

  /// Writes the results while the samples run.
  Status run_into(const std::string& folder, const Plan& plan, const Samples& samples,
                  const RunOptions& running) const;

  void warn(const Text& warning) { warnings_.push_back(warning); }
  void warn_of(const std::vector<Finding>& findings);
  /// Says the warnings so far. Call it last, so that a failure is the only message.
  Exit finish(Exit exit = Exit::done) const;

 private:
  Result<Model> load(const LoadOptions& options);
  Status apply_quantization(Model& model) const;
  Lowering lowering() const;
  Status check_pass_names(const Model& model) const;

  const Options& options_;
  const Console& console_;
  std::vector<std::string> sources_;
  std::vector<Text> warnings_;
  std::vector<Text> doubts_;  ///< About the data.
};

}  // namespace armq::cli
