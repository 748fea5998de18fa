#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "armq/runtime/arena.hpp"
#include "armq/runtime/execute.hpp"
#include "armq/runtime/machine_memory.hpp"

namespace armq::detail::runtime {

/// Runs the setup steps of a program that was made from `graph`. Each of the graph's constants is
/// freed after its last step, and the new ones take memory only as they come, so both sets never
/// exist in full.
template <class Lazy = void>
class Setup {
 public:
  Setup(const Program& program, const KernelTable& kernels, Graph& graph)
      : program_(program),
        kernels_(kernels),
        graph_(graph),
        constants_(program.constant_bytes, Arena::Unwritten{}) {}

  Arena make_constants() && {
    Index scratch_bytes = 0;
    for (const ProgramStep& step : program_.setup) {
      scratch_bytes = std::max(scratch_bytes, step.part_scratch);
      for (std::size_t i = 0; i < step.input_count; ++i) ++uses_left_[input(step, i).source];
    }
    if (program_.constant_bytes > worth_returning) return_freed_memory();
    Arena scratch(scratch_bytes);
    for (const ProgramStep& step : program_.setup) {
      clear_through(step.output);
      run(step, scratch.data());
      for (std::size_t i = 0; i < step.input_count; ++i) end_use(input(step, i).source);
    }
    clear_through(program_.constant_bytes);
    return std::move(constants_);
  }

 private:
  static constexpr Index worth_returning = Index{8} << 20;

  const Address& input(const ProgramStep& step, std::size_t position) const {
    return program_.addresses[step.first_input + position];
  }

  /// Zeroes what is still unwritten, up to the end of the buffer at `offset`.
  void clear_through(Index offset) {
    const LeanVector<Index>& starts = program_.constant_starts;
    while (next_buffer_ < starts.size() && starts[next_buffer_] <= offset) ++next_buffer_;
    const Index end = next_buffer_ < starts.size() ? starts[next_buffer_] : program_.constant_bytes;
    std::memset(constants_.data() + cleared_, 0, static_cast<std::size_t>(end - cleared_));
    cleared_ = end;
  }

  void run(const ProgramStep& step, std::byte* scratch) {
    BoundStep<Lazy> bound{program_, kernels_, step, constants_.data() + step.output, scratch};
    for (std::size_t i = 0; i < step.input_count; ++i) {
      const Address& at = input(step, i);
      const bool in_graph = at.source != ValueId::none;
      bound.inputs[i] =
          (in_graph ? graph_.constant(at.source).bytes().data() : constants_.data()) + at.offset;
    }
    bound.run();
  }

  void end_use(ValueId source) {
    if (source == ValueId::none || --uses_left_[source] != 0) return;
    freed_ += std::ssize(graph_.constant(source).bytes());
    graph_.release_constant(source);
    if (freed_ < worth_returning) return;
    return_freed_memory();
    freed_ = 0;
  }

  const Program& program_;
  const KernelTable& kernels_;
  Graph& graph_;
  Arena constants_;
  IdMap<ValueId, Index> uses_left_;
  std::size_t next_buffer_ = 0;
  Index cleared_ = 0, freed_ = 0;
};

}  // namespace armq::detail::runtime
