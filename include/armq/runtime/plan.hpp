#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "armq/core/lean/vector.hpp"
#include "armq/core/result.hpp"
#include "armq/core/tensor_ref.hpp"
#include "armq/graph/graph.hpp"
#include "armq/kernels/isa/isa.hpp"
#include "armq/planner/options.hpp"
#include "armq/runtime/arena.hpp"
#include "armq/runtime/executor.hpp"
#include "armq/runtime/run.hpp"

namespace armq {

/// A graph made ready to run: fused, packed and laid out in one arena. `make_plan` makes one.
/// It never changes, so threads may share it, each with an arena of its own. Running allocates
/// nothing.
class Plan {
 public:
  /// A tensor in the arena, or an end of a plan with `external_ends`.
  struct Port {
    static constexpr Index external = -1;

    std::string_view name;
    Type type;
    Index offset = 0;  ///< Or `external`.

    std::span<std::byte> bytes(std::span<std::byte> arena) const { return in(arena).bytes(); }

    /// `T` is the type that holds an element in memory, or `bool`.
    template <class T>
    View<T> view(std::span<std::byte> arena) const {
      return in(arena).view<T>();
    }

   private:
    OutputTensor in(std::span<std::byte> arena) const {
      const Index size = element_count(type.shape) * size_of(type.dtype);
      ARMQ_ASSERT(offset != external && offset + size <= std::ssize(arena));
      return {type.dtype, type.shape, arena.data() + offset};
    }
  };

  /// One call of a kernel, or a jump.
  struct Step {
    std::string_view layer;
    std::string_view kernel;
    std::int64_t macs = 0;
    DType input_type = DType::float32;  ///< Where there are multiply-adds.
    Index threads = 1;
    /// The value of the graph that the step completes, if any. `result` holds it until the next.
    ValueId value = ValueId::none;
    Port result{};
  };

  /// For `make_plan`: a program and its kernels, which the users of a plan need not compile.
  struct Engine {
    Isa isa{};
    Index arena_bytes = 0, constant_bytes = 0;
    std::int64_t max_arena_bytes = 0, max_work = 0;
    bool external_ends = false;
    detail::LeanVector<Port> inputs, outputs;
    detail::LeanVector<Step> steps;

    virtual ~Engine() = default;
    virtual void reset(std::byte* arena) const = 0;
    virtual Status run(const detail::RunRequest& run) const = 0;
  };

  explicit Plan(const Engine* owned) : engine_(owned) {}
  Plan(Plan&& other) noexcept : engine_(std::exchange(other.engine_, nullptr)) {}
  ~Plan() { delete engine_; }

  Plan& operator=(Plan&& other) noexcept {
    std::swap(engine_, other.engine_);
    return *this;
  }

  Isa isa() const { return engine_->isa; }
  Index arena_bytes() const { return engine_->arena_bytes; }
  /// Packed weights and the other constants.
  Index constant_bytes() const { return engine_->constant_bytes; }
  /// Those of its `PlanOptions`, or what `automatic` came to.
  std::int64_t max_arena_bytes() const { return engine_->max_arena_bytes; }
  std::int64_t max_work() const { return engine_->max_work; }
  template <class Lazy = void>
  std::span<const Port> inputs() const {
    return engine_->inputs.span();
  }
  template <class Lazy = void>
  std::span<const Port> outputs() const {
    return engine_->outputs.span();
  }
  template <class Lazy = void>
  std::span<const Step> steps() const {
    return engine_->steps.span();
  }

  template <class T>
  View<T> input(std::span<std::byte> arena, std::size_t position = 0) const {
    ARMQ_ASSERT(position < inputs().size());
    return inputs()[position].view<T>(arena);
  }

  /// It is good until an input is written.
  template <class T>
  View<const T> output(std::span<std::byte> arena, std::size_t position = 0) const {
    ARMQ_ASSERT(position < outputs().size());
    return outputs()[position].view<T>(arena);
  }

  /// A new arena, already reset.
  Arena arena() const {
    Arena made(arena_bytes());
    const Status status = reset(made);
    ARMQ_ASSERT(static_cast<bool>(status));
    return made;
  }

  /// Gives the variables in an arena their initial values.
  Status reset(std::span<std::byte> arena) const {
    ARMQ_TRY(check(arena));
    engine_->reset(arena.data());
    return {};
  }

  /// Runs on the inputs in the arena, and leaves the outputs there. Fails only if the arena does
  /// not fit, a loop passes its limits, a guard finds a bad value, or a backend fails.
  Status run(std::span<std::byte> arena, Executor* executor = nullptr) const {
    return start(arena, false, {.executor = executor});
  }

  /// Calls `observe` after each step with its position in `steps`.
  template <class Observer>
  Status run(std::span<std::byte> arena, Executor* executor, const Observer& observe) const {
    const auto call = [&](std::size_t step) { observe(step); };
    return start(arena, false, {.executor = executor, .observer = detail::StepObserver::of(call)});
  }

  /// For a plan with `external_ends`: reads and writes the caller's tensors where they are. Each
  /// has its end's type, and its shape or one axis of as many elements. No input is written.
  template <class Lazy = void>
  Status run(std::span<std::byte> arena, InputList inputs, OutputList outputs,
             Executor* executor = nullptr) const {
    return start(arena, true, {inputs.span(), outputs.span(), executor});
  }

  template <class Observer>
  Status run(std::span<std::byte> arena, InputList inputs, OutputList outputs, Executor* executor,
             const Observer& observe) const {
    const auto call = [&](std::size_t step) { observe(step); };
    return start(arena, true,
                 {inputs.span(), outputs.span(), executor, detail::StepObserver::of(call)});
  }

 private:
  Status check(std::span<std::byte> arena) const {
    if (std::ssize(arena) < arena_bytes())
      return Error(Errc::invalid, "the arena has ", arena.size(), " bytes, but needs ",
                   arena_bytes());
    if (reinterpret_cast<std::uintptr_t>(arena.data()) % Arena::alignment != 0)
      return Error(Errc::invalid, "the arena must start on a multiple of ", Arena::alignment);
    return {};
  }

  Status start(std::span<std::byte> arena, bool has_tensors, detail::RunRequest run) const {
    ARMQ_TRY(check(arena));
    if (engine_->external_ends && !has_tensors)
      return Error(Errc::invalid,
                   "a plan with `external_ends` needs its inputs and outputs in each run");
    if (has_tensors && !engine_->external_ends)
      return Error(Errc::invalid,
                   "only a plan made with `external_ends` takes the caller's tensors");
    run.arena = arena.first(static_cast<std::size_t>(arena_bytes()));
    return engine_->run(run);
  }

  const Engine* engine_;
};

}  // namespace armq
