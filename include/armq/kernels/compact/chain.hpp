#pragma once

// A chain as one loop, with all that lies between its links in registers.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "armq/kernels/compact/chain_casts.hpp"
#include "armq/kernels/compact/chain_forms.hpp"
#include "armq/kernels/compact/chain_job.hpp"
#include "armq/kernels/compact/native.hpp"

namespace armq::detail::compact {

/// Computes one element of any chain. A value is kept as bits, since some links move floats as
/// integers.
template <const Chain& Job>
class PlainChain {
  static constexpr auto links = static_cast<std::size_t>(Job.link_count);

 public:
  using Output = typename LinkOf<Job, links - 1>::Result;

  ARMQ_FOLDED static Output compute(const std::byte* const* inputs) {
    chain::Long values[links]{};
    [&]<std::size_t... I>(std::index_sequence<I...>) ARMQ_FOLDED {
      ((values[I] = apply<I>(inputs, values, typename LinkOf<Job, I>::Positions{})), ...);
    }(std::make_index_sequence<links>{});
    return value<Output, Job.input_count + Job.link_count - 1>(inputs, values);
  }

 private:
  template <class T, Index Number>
  ARMQ_FOLDED static T value(const std::byte* const* inputs, const chain::Long* values) {
    constexpr Index link = Number - Job.input_count;
    if constexpr (std::is_class_v<T>)
      return {inputs[Number]};
    else if constexpr (link < 0)
      return reference::read<T>(inputs[Number], 0);
    else if constexpr (std::is_floating_point_v<T>)
      return std::bit_cast<T>(chain::wrap(values[link]));
    else
      return static_cast<T>(values[link]);
  }

  template <std::size_t I, std::size_t... Position>
  ARMQ_FOLDED static chain::Long apply([[maybe_unused]] const std::byte* const* inputs,
                                       [[maybe_unused]] const chain::Long* values,
                                       std::index_sequence<Position...>) {
    using Link = LinkOf<Job, I>;
    const auto result = static_cast<typename Link::Result>(apply_quickly(
        typename Link::Operation{}, Link::with,
        value<typename Link::template Operand<Position>, Job.links[I].operands[Position]>(
            inputs, values)...));
    // In a register, the compiler could fuse a product with the sum that follows.
    if constexpr (Job.links[I].out == DType::float32 && Link::with.reproducible)
      return std::bit_cast<chain::Int>(math::through_memory(result));
    else if constexpr (Job.links[I].out == DType::float32)
      return std::bit_cast<chain::Int>(result);
    else
      return result;
  }
};

/// Computes a vector of a chain, if it `exists`. `source.get<Input, T>()` gives an input.
template <class Lanes, const Chain& Job, class Source>
class LaneChain {
  static constexpr auto links = static_cast<std::size_t>(Job.link_count);
  using Ints = typename Lanes::Ints;

  template <std::size_t I>
  ARMQ_FOLDED static auto apply(const Source& source, const Ints* held) {
    return apply_to<I>(source, held, typename LinkOf<Job, I>::Positions{});
  }

  template <std::size_t I>
  using Result = decltype(apply<I>(std::declval<Source>(), nullptr));

  template <class T, Index Number>
  ARMQ_FOLDED static auto value([[maybe_unused]] const Source& source,
                                [[maybe_unused]] const Ints* held) {
    constexpr Index link = Number - Job.input_count;
    if constexpr (link < 0)
      return source.template get<Number, T>();
    else if constexpr (bounded::Bounded<Result<link>>)
      return Result<link>{held[link]};
    else
      return bounded::Opaque{};
  }

  template <std::size_t I, std::size_t... Position>
  ARMQ_FOLDED static auto apply_to([[maybe_unused]] const Source& source,
                                   [[maybe_unused]] const Ints* held,
                                   std::index_sequence<Position...>) {
    using Link = LinkOf<Job, I>;
    return bounded::Forms<Lanes, Link::with>::of(
        typename Link::Operation{},
        value<typename Link::template Operand<Position>, Job.links[I].operands[Position]>(source,
                                                                                          held)...);
  }

 public:
  static constexpr bool exists() { return bounded::Bounded<Result<links - 1>>; }

  ARMQ_FOLDED static Ints compute(const Source& source) {
    Ints held[links] = {};
    [&]<std::size_t... I>(std::index_sequence<I...>) ARMQ_FOLDED {
      ((held[I] = apply<I>(source, held).held), ...);
    }(std::make_index_sequence<links>{});
    return Result<links - 1>{held[links - 1]}.ints();
  }
};

template <class Lanes, const Chain& Job>
class ChainKernel {
 public:
  static constexpr bool runs_in_lanes() { return LaneChain<Lanes, Job, Loader<Lanes>>::exists(); }

  ARMQ_FOLDED static void run(const std::byte* const* inputs, std::byte* output) {
    Inputs at{};
    for (Index i = 0; i < Job.input_count; ++i) at.next[i] = inputs[i];
    auto* to = reinterpret_cast<Output*>(output);
    walk<0>(at, to);
  }

 private:
  using Output = typename PlainChain<Job>::Output;
  static constexpr Index last_axis = Job.rank - 1;

  struct Inputs {
    const std::byte* next[static_cast<std::size_t>(Job.input_count) + 1];

    template <Index Axis, Index Steps>
    ARMQ_FOLDED void move() {
      [&]<std::size_t... I>(std::index_sequence<I...>) ARMQ_FOLDED {
        ((Job.strides[I][Axis] == 0 ? void() : advance(next[I], Steps * Job.strides[I][Axis])),
         ...);
      }(std::make_index_sequence<static_cast<std::size_t>(Job.input_count)>{});
    }
  };

  template <class L>
  struct Loader {
    const Inputs& inputs;

    template <Index Input, class T>
    ARMQ_FOLDED auto get() const {
      [[maybe_unused]] const auto* const at = reinterpret_cast<const T*>(inputs.next[Input]);
      if constexpr (std::is_class_v<T>)
        return T{inputs.next[Input]};
      else if constexpr (!std::is_integral_v<T> || sizeof(T) > 4)
        return bounded::Opaque{};
      else if constexpr (Job.strides[Input][last_axis] == 0)
        return bounded::Any<Lanes, T>{Lanes::all(*at)};
      else
        return bounded::Any<Lanes, T>{L::load(at)};
    }
  };

  template <Index Axis>
  ARMQ_FOLDED static void walk(Inputs inputs, Output*& to) {
    if constexpr (Axis != last_axis) {
      for_count(Job.extents[Axis], [&]() ARMQ_FOLDED {
        walk<Axis + 1>(inputs, to);
        inputs.template move<Axis, 1>();
      });
    } else if constexpr (runs_in_lanes()) {
      for_each_vector<Lanes, Job.extents[Axis]>([&]<class L>(L lanes) ARMQ_FOLDED {
        const auto results = LaneChain<Lanes, Job, Loader<L>>::compute({inputs});
        inputs.template move<Axis, L::count>();
        put(lanes, to, results);
      });
    } else {
      for_count(Job.extents[Axis], [&]() ARMQ_FOLDED {
        reference::write(reinterpret_cast<std::byte*>(to++), 0,
                         PlainChain<Job>::compute(inputs.next));
        inputs.template move<Axis, 1>();
      });
    }
  }
};

/// The chain of a `Finished` job, for sums of the type `Sum` that lie from `Min` to `Max`.
template <class Lanes, const auto& Job, class Sum, std::int64_t Min, std::int64_t Max>
class Finish {
  static constexpr Chain links = Job.finish;

  struct Source {
    typename Lanes::Ints sums;

    template <Index, class>
    ARMQ_FOLDED auto get() const {
      if constexpr (bounded::fits(Min, Max))
        return bounded::Value<Lanes, Min, Max>{sums};
      else
        return bounded::Opaque{};
    }
  };

 public:
  using Output = typename PlainChain<links>::Output;
  static constexpr bool in_lanes = LaneChain<Lanes, links, Source>::exists();

  ARMQ_FOLDED static auto of_lanes(typename Lanes::Ints sums) {
    return LaneChain<Lanes, links, Source>::compute({sums});
  }

  ARMQ_FOLDED static Output of(Sum sum) {
    const std::byte* const inputs[] = {reinterpret_cast<const std::byte*>(&sum)};
    return PlainChain<links>::compute(inputs);
  }
};

}  // namespace armq::detail::compact
