#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "cli/command.hpp"
#include "cli/inputs.hpp"
#include "cli/model.hpp"

namespace armq::cli {

/// The first steps of every subcommand, as its options ask for them. Errors name the model's file,
/// and warnings go to the console.
class Session {
 public:
  Session(const Options& options, const Console& console) : options_(options), console_(console) {}

  /// With a dynamic batch from `--batch`.
  Result<Model> read() const;
  /// With a dynamic batch from the inputs.
  Result<Model> read(std::span<const Array> inputs) const;

  Status lower(Model& model);
  Status spell_in_tosa(Model& model);
  /// The same, but a model that TOSA cannot spell stays as it is, with a warning.
  void spell_if_possible(Model& model);

  /// Says the warnings so far. Call it last, so that a failure is the only message.
  Exit finish(Exit exit = Exit::done) const;

  template <class Outcome>
  Outcome named(Outcome outcome) const {
    if (outcome) return outcome;
    return outcome.error().at(options_.model);
  }

 private:
  Result<Model> read(std::span<const std::byte> file, Index batch) const;
  Lowering lowering() const;
  Status check_pass_names(const Model& model) const;

  const Options& options_;
  const Console& console_;
  std::vector<Text> warnings_;
};

}  // namespace armq::cli
