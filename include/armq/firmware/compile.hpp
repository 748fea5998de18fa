#pragma once

// Models that the compiler lowers, plans and packs.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "armq/firmware/freeze.hpp"
#include "armq/firmware/model.hpp"
#include "armq/firmware/plan.hpp"
#include "armq/graph/builder.hpp"
#include "armq/passes/pipelines.hpp"
#include "armq/targets/respell.hpp"
#include "armq/targets/targets.hpp"

namespace armq {

/// What a `CompiledModel` may take in place of an `Isa`. `PlanOptions` explains the others.
struct CompileOptions {
  Isa isa = Isa::portable;
  bool save_memory = false;
  bool input_rows = false;
  Index overhead_percent = PlanOptions{}.overhead_percent;
};

namespace detail::firmware {

/// Text as a template argument. It is cut short if need be.
struct Literal {
  char characters[256] = {};

  constexpr Literal() = default;
  constexpr explicit Literal(std::string_view text) {
    text.copy(characters, sizeof characters - 1);
  }

  constexpr std::string_view view() const { return characters; }
};

/// Compilers print the message as this template's arguments: GCC the first, and Clang the second.
template <Literal Message, ShortLines Lines>
struct Refusal {
  static_assert(Message.view().empty(), "armq refuses this model; Refusal<...> says where and why");
};

constexpr Status check_target(Graph graph, const Target& target) {
  ARMQ_TRY(to_tosa(graph));
  ARMQ_TRY(respell(graph, target));
  for (const Objection& objection : check(graph, target))
    if (objection.refuses) return Error(Errc::unsupported, objection.layer, ": ", objection.reason);
  return {};
}

constexpr Result<Frozen> compile(Graph source, CompileOptions with,
                                 std::initializer_list<const Target*> targets) {
  ARMQ_LET(graph, transform(std::move(source), lower));
  for (const Target* target : targets) ARMQ_TRY(check_target(graph, *target));
  const PlanOptions options{.save_memory = with.save_memory,
                            .input_rows = with.input_rows,
                            .overhead_percent = with.overhead_percent};
  ARMQ_LET(program, plan(graph, with.isa, options));
  return freeze(program, graph, with.isa, options);
}

/// No vector outlives constant evaluation, so a model leaves it in arrays, if they are large
/// enough.
template <std::size_t Words, std::size_t Bytes>
struct Image {
  std::int64_t program[Words] = {};
  std::byte constants[Bytes] = {};
  std::size_t words = 0, bytes = 0;
  Literal error;

  constexpr explicit Image(const Result<Frozen>& frozen) {
    if (!frozen) {
      error = Literal(frozen.error().message());
      return;
    }
    words = frozen->program.size();
    bytes = static_cast<std::size_t>(frozen->constants.bytes());
    if (!fits()) return;
    std::copy_n(frozen->program.data(), words, program);
    frozen->constants.copy_to(constants);
  }

  constexpr bool fits() const { return words <= Words && bytes <= Bytes; }
};

template <auto MakeGraph, CompileOptions Options, const Target&... Targets>
class Compiled {
  template <std::size_t Words, std::size_t Bytes>
  static constexpr Image<Words, Bytes> image{compile(MakeGraph(), Options, {&Targets...})};

  // Only a model that is too large for the first try is compiled twice.
  static constexpr std::size_t usual = 16384;
  static constexpr const auto& first = image<usual, usual>;
  static constexpr const auto& whole =
      image<std::max(first.words, usual), std::max(first.bytes, usual)>;
  static constexpr ShortLines error_lines{first.error.view()};
  static_assert(sizeof(Refusal<first.error, error_lines>) != 0);

 public:
  static constexpr int format = newest_format;
  static constexpr const std::int64_t* program = whole.program;
  alignas(compact::alignment) static constexpr auto constants = [] {
    std::array<std::byte, whole.bytes> exact{};
    std::copy_n(whole.constants, whole.bytes, exact.data());
    return exact;
  }();
};

}  // namespace detail::firmware

/// The `StaticModel` of the source graph that the `constexpr` function `MakeGraph` returns. It
/// compiles only if each of the `Targets`, such as `targets::u55`, takes every layer too.
template <auto MakeGraph, auto IsaOrOptions = Isa::portable, const Target&... Targets>
using CompiledModel =
    StaticModel<detail::firmware::Compiled<MakeGraph, CompileOptions{IsaOrOptions}, Targets...>>;

}  // namespace armq
