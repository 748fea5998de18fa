#pragma once

// Data sets and their evaluation, as the Python package uses them. Nothing here knows of Python.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "armq/analysis/eval/evaluation.hpp"
#include "armq/data/data_set.hpp"
#include "cli/data.hpp"
#include "python/compiled.hpp"

namespace armq::python {

using detail::data::Inputs;

/// Reads the model for the shapes of `inputs`. Without a `piece`, a batch stays whole.
inline Result<detail::data::SizedModel> load_for(
    const detail::data::LoadFor& load, const Inputs& inputs,
    const std::vector<detail::reading::DeclaredEnd>& declared, std::optional<Index> piece) {
  if (!piece || inputs.arrays.size() != declared.size()) {
    ARMQ_LET(model, load(detail::data::shapes_of(inputs)));
    return detail::data::SizedModel{std::move(model)};
  }
  return detail::data::load_in_pieces(load, declared, inputs, *piece);
}

/// A plan and its samples. The first two must outlive it.
struct Job {
  const Compiled& model;
  const Inputs& inputs;
  Samples samples;

  Contender contender(Executor* pool = nullptr) const {
    return {model.source().name,
            model.plan(),
            samples,
            scales_of_outputs(model.source().graph),
            pool,
            threads_for_samples(samples, model.planning().threads),
            model.plan().max_arena_bytes(),
            unsigned_outputs_of(model.source().graph)};
  }
};

inline Status add_to(Evaluation& evaluation, const Job& ours, const Job* theirs,
                     EvalOptions options) {
  ThreadPool pool(ours.model.planning().threads);
  std::optional<Contender> other;
  if (theirs != nullptr) {
    other.emplace(theirs->contender(&pool));
    options.against = &*other;
  }
  options.sample_names = ours.inputs.sample_names;
  return evaluation.add(ours.contender(&pool), options);
}

}  // namespace armq::python
