#pragma once

// Runs a plan on one sample after another, and hands on the results. Memory does not grow with the
// number of samples.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/runtime/plan.hpp"
#include "armq/runtime/samples.hpp"

namespace armq {

struct RunOptions {
  bool keep_state = false;  ///< Variables last from one sample to the next.
  bool layers = false;      ///< Gives each step's result too. Plan without `optimize` to see all.
  Executor* executor = nullptr;
  std::int64_t max_bytes = INT64_MAX;  ///< For the arenas and the results in memory together.
  std::function<void(Index sample)> before_sample{};
  std::function<void(const Plan::Step&, std::span<std::byte> arena)> after_step{};
  /// So many runs at once on the `executor`, each in an arena of its own, in place of the parts of
  /// a step. `keep_state` and `after_step` rule that out.
  Index threads = 1;
  /// What each output's codes stand for, to give it as floats: see `scales_of_outputs`.
  std::vector<Quantization> dequantize{};
};

/// For `RunOptions::dequantize`, from the graph before lowering.
inline std::vector<Quantization> scales_of_outputs(const Graph& graph) {
  std::vector<Quantization> scales;
  for (const ValueId output : graph.outputs()) scales.push_back(scale_of_output(graph, output));
  return scales;
}

/// A line for each integer output that `RunOptions::dequantize` has no scale for.
inline std::vector<Text> outputs_without_scale(const Plan& plan, const RunOptions& options) {
  std::vector<Text> lines;
  for (std::size_t i = 0; i < std::min(plan.outputs().size(), options.dequantize.size()); ++i)
    if (const Plan::Port& port = plan.outputs()[i];
        detail::is_integer(port.type.dtype) && !options.dequantize[i])
      lines.push_back(
          concat("the output '", port.name, "' has no one scale, and stays ", port.type.dtype));
  return lines;
}

/// For `RunOptions::threads`: all of `threads` where there are runs enough to share out, and they
/// are too small for an arena each to matter. Otherwise 1, and the threads can split steps.
inline Index threads_for_samples(const Samples& samples, Index threads) {
  constexpr Index small_input_bytes = 4 << 20;
  Index bytes = 0;
  for (std::size_t i = 0; i < samples.input_count(); ++i) bytes += samples.input_bytes(i);
  return samples.count() >= 2 * threads && bytes <= small_input_bytes ? threads : 1;
}

/// An output, or with `RunOptions::layers` the result of a step.
struct ResultArray {
  std::string_view name;
  DType dtype;
  Shape shape;  ///< Of the results of all runs, stacked as the inputs were.
  Index run_bytes;
  bool is_joined;  ///< Its first axis is that of the samples, without the last piece's repeats.
  const Plan::Port* port;
  Quantization codes{};  ///< Set if the port's codes are dequantized.
};

/// The outputs, and then any layers.
inline Result<std::vector<ResultArray>> result_arrays(const Plan& plan, const Samples& samples,
                                                      const RunOptions& options) {
  std::vector<ResultArray> arrays;
  const auto add = [&](std::string_view name, const Plan::Port& port) -> Status {
    const bool is_output =
        arrays.size() < std::min(plan.outputs().size(), options.dequantize.size());
    const Quantization codes = is_output && detail::is_integer(port.type.dtype)
                                   ? options.dequantize[arrays.size()]
                                   : Quantization();
    const DType dtype = codes ? DType::float32 : port.type.dtype;
    const Shape& one = port.type.shape;
    ARMQ_LET(shape, samples.stacked(one));
    arrays.push_back({name, dtype, shape, element_count(one) * size_of(dtype), samples.joins(one),
                      &port, codes});
    return {};
  };
  for (const Plan::Port& port : plan.outputs()) ARMQ_TRY(add(port.name, port));
  for (const Plan::Step& step : plan.steps())
    if (options.layers && step.value != ValueId::none) ARMQ_TRY(add(step.layer, step.result));
  return arrays;
}

/// Takes the bytes that a run adds to each `ResultArray`: none for a layer that it did not reach.
using ResultSink = std::function<Status(Index run, std::span<const std::span<const std::byte>>)>;

namespace detail {

/// `size_for(i)` gives the bytes that there are for input `i`.
template <class Size>
Status check_inputs(const Plan& plan, std::size_t count, const Size& size_for) {
  if (count != plan.inputs().size())
    return Error(Errc::invalid, "the plan's inputs number ", plan.inputs().size(), ", not ", count);
  for (std::size_t i = 0; i < count; ++i) {
    const Plan::Port& port = plan.inputs()[i];
    if (port.offset == Plan::Port::external)
      return Error(Errc::invalid, "a plan with `external_ends` takes its tensors in `Plan::run`");
    if (size_for(i) != element_count(port.type.shape) * size_of(port.type.dtype))
      return Error(Errc::invalid, "the input '", port.name, "' is ", port.type.dtype,
                   port.type.shape, ", but got ", size_for(i), " bytes");
  }
  return {};
}

inline Status check_result_bytes(std::int64_t bytes, std::int64_t limit) {
  if (bytes - limits::free_result_bytes <= limit) return {};
  return Error(Errc::limit, "a run and its results would take ", bytes,
               " bytes, but the arena limit is ", limit);
}

/// Works in rounds. In each, the threads take runs in turn; then the caller's thread hands on their
/// results in order. So neither results nor errors depend on the threads.
class SampleRunner {
 public:
  SampleRunner(const Plan& plan, const Samples& samples, const RunOptions& options)
      : plan_(plan), samples_(samples), options_(options) {}

  /// Goes on from the state in `given`, if that is not null.
  Status start(Arena* given) {
    ARMQ_TRY(check_inputs(plan_, samples_.input_count(),
                          [&](std::size_t i) { return samples_.input_bytes(i); }));
    ARMQ_LET(arrays, result_arrays(plan_, samples_, options_));
    arrays_ = std::move(arrays);
    std::size_t next = plan_.outputs().size();
    for (const Plan::Step& step : plan_.steps())
      array_of_step_.push_back(options_.layers && step.value != ValueId::none ? next++ : no_array);
    for (const ResultArray& array : arrays_) run_bytes_ += array.run_bytes;
    ARMQ_TRY(check_result_bytes(plan_.arena_bytes() + run_bytes_, options_.max_bytes));
    workers_.resize(static_cast<std::size_t>(thread_count()));
    for (Worker& worker : workers_) {
      if (given == nullptr) worker.own = plan_.arena();
      worker.arena = given == nullptr ? worker.own : *given;
      worker.spares.resize(samples_.input_count());
    }
    length_ = std::ssize(workers_);
    return {};
  }

  const std::vector<ResultArray>& arrays() const { return arrays_; }
  bool is_done() const { return next_ == samples_.count(); }

  Status run_round(const ResultSink& sink) {
    first_ = next_;
    slots_.resize(static_cast<std::size_t>(std::min(length_, samples_.count() - next_)));
    for (Index i = 0; options_.before_sample && i < std::ssize(slots_); ++i)
      options_.before_sample(first_ + i);
    if (workers_.size() == 1)
      take_run(workers_[0]);
    else
      share_out();
    for (Index run = first_; const Slot& slot : slots_) {
      ARMQ_TRY(slot.status);
      ARMQ_TRY(sink(run++, slot.results));
    }
    return {};
  }

  Status run_all(Arena* given, const ResultSink& sink) {
    ARMQ_TRY(start(given));
    while (!is_done()) ARMQ_TRY(run_round(sink));
    return {};
  }

 private:
  static constexpr std::size_t no_array = SIZE_MAX;
  static constexpr std::int64_t round_bytes = 8 << 20, slot_bytes = 1024;
  static constexpr std::chrono::milliseconds round_time{50};

  struct Worker {
    Arena own;
    std::span<std::byte> arena;
    std::vector<std::vector<std::byte>> spares;
  };

  /// What one run of a round leaves.
  struct Slot {
    Status status;
    std::vector<std::vector<std::byte>> copies;
    std::vector<std::span<const std::byte>> results;
  };

  Index thread_count() const {
    if (options_.executor == nullptr || options_.keep_state || options_.after_step) return 1;
    const std::int64_t room = options_.max_bytes / (plan_.arena_bytes() + run_bytes_ + 1);
    const Index wanted = std::min(options_.threads, samples_.count());
    return static_cast<Index>(std::max<std::int64_t>(1, std::min<std::int64_t>(wanted, room)));
  }

  void share_out() {
    const auto start = std::chrono::steady_clock::now();
    const auto work = [this](Index part) {
      while (take_run(workers_[static_cast<std::size_t>(part)])) continue;
    };
    using Work = decltype(work);
    const auto call = [](const void* it, Index part) { (*static_cast<Work*>(it))(part); };
    options_.executor->run(std::ssize(workers_), {call, &work});
    // Long rounds keep the threads busy, and short ones keep the caller informed.
    if (2 * length_ * (run_bytes_ + slot_bytes) <= round_bytes &&
        std::chrono::steady_clock::now() - start < round_time)
      length_ *= 2;
  }

  /// False if the round has none left.
  bool take_run(Worker& worker) {
    const auto input = [&](std::size_t i) { return plan_.inputs()[i].bytes(worker.arena); };
    Status status = options_.keep_state ? Status() : plan_.reset(worker.arena);
    std::unique_lock lock(reading_);
    if (next_ == first_ + std::ssize(slots_)) return false;
    const Index run = next_++;
    for (std::size_t i = 0; status && i < worker.spares.size(); ++i)
      status = samples_.fetch(i, run, input(i), worker.spares[i]);
    lock.unlock();
    for (std::size_t i = 0; status && i < worker.spares.size(); ++i)
      status = samples_.convert(i, run, input(i), worker.spares[i]);
    Slot& slot = slots_[static_cast<std::size_t>(run - first_)];
    slot.status = status ? execute(run, worker.arena, slot) : status;
    return true;
  }

  Status execute(Index run, std::span<std::byte> arena, Slot& slot) const {
    const bool is_alone = workers_.size() == 1;
    slot.copies.resize(arrays_.size());
    slot.results.assign(arrays_.size(), {});
    const auto record = [&](std::size_t i, bool stays) {
      const ResultArray& array = arrays_[i];
      std::span<const std::byte> bytes = array.port->bytes(arena);
      if (array.is_joined)
        bytes = bytes.first(bytes.size() / static_cast<std::size_t>(samples_.piece()) *
                            static_cast<std::size_t>(samples_.samples_in(run)));
      std::vector<std::byte>& copy = slot.copies[i];
      if (array.codes) {
        const DType codes = array.port->type.dtype;
        copy.resize(bytes.size() / static_cast<std::size_t>(size_of(codes)) * sizeof(float));
        Conversion{codes, DType::float32, array.codes}.apply(bytes, copy);
      } else if (!stays) {
        copy.assign(bytes.begin(), bytes.end());
      }
      slot.results[i] = stays && !array.codes ? bytes : copy;
    };
    const Status status =
        plan_.run(arena, is_alone ? options_.executor : nullptr, [&](std::size_t step) {
          if (array_of_step_[step] != no_array) record(array_of_step_[step], false);
          if (options_.after_step) options_.after_step(plan_.steps()[step], arena);
        });
    if (!status) return samples_.count() == 1 ? status : status.error().at(place_of(run));
    for (std::size_t i = 0; i < plan_.outputs().size(); ++i) record(i, is_alone);
    return {};
  }

  Text place_of(Index run) const {
    const Index first = samples_.samples_before(run), last = samples_.samples_before(run + 1) - 1;
    return first == last ? concat("sample ", first) : concat("samples ", first, " to ", last);
  }

  const Plan& plan_;
  const Samples& samples_;
  const RunOptions& options_;
  std::vector<ResultArray> arrays_;
  std::vector<std::size_t> array_of_step_;
  std::int64_t run_bytes_ = 0;
  std::vector<Worker> workers_;
  std::vector<Slot> slots_;
  std::mutex reading_;  ///< Guards the samples' files and `next_`.
  Index first_ = 0, next_ = 0;
  Index length_ = 1;  ///< Of the next round.
};

}  // namespace detail

/// Calls `sink` for each run in order, on the caller's thread. Its error ends the work.
inline Status run_each(const Plan& plan, const Samples& samples, const RunOptions& options,
                       const ResultSink& sink) {
  return detail::SampleRunner(plan, samples, options).run_all(nullptr, sink);
}

}  // namespace armq
