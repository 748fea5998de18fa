// Holds chains in lanes, which rely on bounds, against their definitions. The compiler draws CHAINS
// of them. It runs on a board, and its status tells which one fails.

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <tuple>
#include <type_traits>
#include <utility>

#include "armq/kernels/compact/chain.hpp"
#include "tests/firmware/numbers.hpp"

#if !defined(CHAINS)
#define CHAINS 5
#endif

namespace armq::detail::compact {
namespace {

constexpr Index chain_length = 39;

/// Its inputs are of int8, int16 and int32, and a table. Its output mixes all that it computes.
class ChainDrawer {
 public:
  constexpr explicit ChainDrawer(std::uint32_t seed) : state_(seed) {
    add<chain::Move>({}, {0}, DType::int8);
    add<chain::Move>({}, {1}, DType::int16);
    add<chain::Move>({}, {2});
    while (made_.link_count < 22) add_any();
    const std::uint8_t end = next();
    for (std::uint8_t value = first + 3; value + 1 < end; ++value)
      add<chain::Xor>({}, {value, last()});
  }

  constexpr Chain chain() const { return made_; }

 private:
  static constexpr std::uint8_t table = 3, first = 4;

  constexpr std::int32_t below(std::int32_t end) {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<std::int32_t>(state_ >> 33) % end;
  }

  /// Of any size, and often a power of two.
  constexpr std::int32_t size() {
    return below(3) == 0 ? std::int32_t{1} << below(31) : below(INT32_MAX) >> below(32);
  }
  constexpr std::int32_t any() { return below(2) == 0 ? size() : -size(); }

  constexpr std::uint8_t next() const {
    return static_cast<std::uint8_t>(first + made_.link_count);
  }
  constexpr std::uint8_t last() const { return static_cast<std::uint8_t>(next() - 1); }
  constexpr std::uint8_t earlier() {
    return below(2) == 0 ? last() : static_cast<std::uint8_t>(first + below(next() - first));
  }

  template <class Operation, std::uint8_t Position = 0>
  constexpr std::uint8_t add(const Immediates& with, std::initializer_list<std::uint8_t> operands,
                             DType in = DType::int32) {
    if constexpr (!std::is_same_v<std::tuple_element_t<Position, Operations>, Operation>) {
      return add<Operation, Position + 1>(with, operands, in);
    } else {
      Chain::Link& link = made_.links[made_.link_count++] = {Position, in, DType::int32, {}, with};
      std::copy(operands.begin(), operands.end(), link.operands);
      return last();
    }
  }

  template <class... Kinds>
  constexpr void add_one_of(const Immediates& with, std::initializer_list<std::uint8_t> operands) {
    std::int32_t choice = below(sizeof...(Kinds));
    ((choice-- == 0 ? void(add<Kinds>(with, operands)) : void()), ...);
  }

  constexpr void add_any() {
    using namespace chain;
    const std::uint8_t a = earlier();
    const std::int32_t kind = below(12), zero = below(2) * (below(256) - 128);
    const std::int32_t reach = size() >> 4;
    const auto other = [&](std::int32_t number) {
      return below(2) == 0 ? earlier() : add<Constant>({.min = number}, {});
    };
    if (kind < 2)
      return add_one_of<Add, Subtract, Multiply, Minimum<Int>, Maximum<Int>, And>(
          {}, {a, other(any())});
    if (kind < 4)
      return add_one_of<ShiftLeft, ShiftRight, ShiftRightRounding, ShiftRightLogical>(
          {.max = 31}, {a, other(below(40) >> below(3))});
    if (kind < 7)
      return add_one_of<Rescale<ScaleForm::full>>(
          {{below(2) == 0 ? size() : below(INT32_MAX), 2 + below(below(2) == 0 ? 61 : 36)},
           below(2) * zero,
           zero,
           zero - reach,
           zero + reach,
           0,
           0,
           {},
           static_cast<Rounding>(below(3))},
          {a});
    if (kind == 7)
      return add_one_of<MultiplyShift>({{1, 1 + below(below(2) == 0 ? 63 : 33)}},
                                       {a, other(any())});
    if (kind == 8)
      return add_one_of<Or, Equal<Int>, Greater<Int>, GreaterEqual<Int>, Select>(
          {}, {a, earlier(), earlier()});
    if (kind == 9)
      return add_one_of<Abs, LeadingZeros, NotZero<Int>, Wrap, Affine, Clamp<Int>>(
          {{size(), 0}, zero, 0, INT8_MIN, INT8_MAX}, {a});
    const std::int32_t lift = below(2) * below(9);
    const std::uint8_t code =
        add<Clamp<Int>>({.min = INT16_MIN >> lift, .max = INT16_MAX >> lift}, {a});
    const std::uint8_t position = add<Affine>({{1 << lift, 0}}, {code});
    if (kind == 10) add<Interpolate>({}, {position, table});
    if (kind == 11) add<InterpolateShort>({}, {position, table}, DType::int16);
  }

  std::uint64_t state_;
  Chain made_{1, 4, 0, {chain_length}, {{1}, {2}, {4}, {0}}};
};

template <std::uint32_t Seed>
constexpr Chain drawn_chain = ChainDrawer(Seed).chain();

template <std::uint32_t Seed>
[[gnu::noinline, gnu::flatten]] bool chain_agrees() {
  using Kernel = ChainKernel<Native<Isa::helium>::type::Lanes, drawn_chain<Seed>>;
  static_assert(Kernel::runs_in_lanes());
  const Numbers<std::int8_t, chain_length> bytes;
  const Numbers<std::int16_t, 513> halfwords;
  const Numbers<std::int32_t, chain_length> words;
  const auto bytes_of = [](const auto* at) { return reinterpret_cast<const std::byte*>(at); };
  std::int32_t found[chain_length];
  for (Index at = 0; at < chain_length; ++at) {
    const std::byte* const inputs[] = {bytes_of(bytes.at + at), bytes_of(halfwords.at + at),
                                       bytes_of(words.at + at), bytes_of(halfwords.at)};
    if (at == 0) Kernel::run(inputs, reinterpret_cast<std::byte*>(found));
    if (found[at] != PlainChain<drawn_chain<Seed>>::compute(inputs)) return false;
  }
  return true;
}

template <std::uint32_t... Seeds>
int first_wrong_chain(std::integer_sequence<std::uint32_t, Seeds...>) {
  for (int status = 10; const auto check : {chain_agrees<Seeds>...}) {
    for (int round = 0; round < 30; ++round)
      if (!check()) return status;
    ++status;
  }
  return 0;
}

}  // namespace
}  // namespace armq::detail::compact

int main() {
  return armq::detail::compact::first_wrong_chain(
      std::make_integer_sequence<std::uint32_t, CHAINS>{});
}
