// Holds the hooks of one instruction set against scalar arithmetic.

#include "armq/kernels/isa/simd.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "armq/kernels/isa/scale.hpp"
#include "armq/kernels/isa/sme.hpp"
#include "armq/kernels/ops/scalar_real.hpp"

namespace armq::detail {
namespace {

using simd::lanes;

/// A number of `bits` bits with its sign; small ones and the two ends are frequent.
std::int64_t edgy_number(std::mt19937_64& random, int bits) {
  const std::int64_t top = std::int64_t{1} << (bits - 1);
  if (random() % 8 == 0) return random() % 2 == 0 ? -top : top - 1;
  if (random() % 4 == 0) return (random() % 2 == 0 ? 1 : -1) * (top >> (1 + random() % 20));
  return static_cast<std::int64_t>(random()) >> (64 - bits) >> (random() % 2 * (random() % 32));
}

template <ScaleForm Form, class Value>
void expect_exact_scale(int value_bits, int multiplier_bits) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 20000; ++trial) {
    const auto rounding = static_cast<Rounding>(trial % 3);
    Value values[lanes];
    std::int32_t multipliers[lanes], shifts[lanes], results[lanes];
    for (Index i = 0; i < lanes; ++i) {
      values[i] = static_cast<Value>(edgy_number(random, value_bits));
      const std::int64_t multiplier = edgy_number(random, multiplier_bits);
      multipliers[i] = static_cast<std::int32_t>(multiplier < 0 ? ~multiplier : multiplier);
      shifts[i] = static_cast<std::int32_t>(2 + random() % 61);
    }
    const simd::Scale<Form> scale(simd::load(multipliers), simd::load(shifts), rounding);
    simd::store(results, scale(simd::load(values)));
    for (Index i = 0; i < lanes; ++i) {
      const FixedPoint factor{multipliers[i], shifts[i]};
      if (scale_form(factor, rounding, std::abs(std::int64_t{values[i]})) > Form) continue;
      const std::int64_t exact = apply_scale(values[i], factor, rounding);
      ASSERT_EQ(results[i], std::clamp<std::int64_t>(exact, INT32_MIN, INT32_MAX))
          << values[i] << " * " << multipliers[i] << " >> " << shifts[i];
    }
  }
}

TEST(SimdScale, EveryFormIsExactWhereItIsAllowed) {
  expect_exact_scale<ScaleForm::high_word, std::int32_t>(32, 32);
  expect_exact_scale<ScaleForm::raised, std::int32_t>(32, 32);
  expect_exact_scale<ScaleForm::full, std::int32_t>(32, 32);
  expect_exact_scale<ScaleForm::full, std::int64_t>(48, 16);
}

TEST(SimdScale, NormalizedFactorsGiveTheSameResults) {
  std::mt19937_64 random(2);
  for (int trial = 0; trial < 20000; ++trial) {
    const auto rounding = static_cast<Rounding>(trial % 3);
    const std::int64_t value = edgy_number(random, 32);
    const FixedPoint factor{static_cast<std::int32_t>(random() % 32768), 2 + trial % 61};
    ASSERT_EQ(apply_scale(value, normalized(factor, rounding), rounding),
              apply_scale(value, factor, rounding));
  }
}

template <class T>
void expect_partial_copies() {
  for (Index count = 1; count <= lanes; ++count) {
    std::vector<T> from(static_cast<std::size_t>(count));
    for (Index i = 0; i < count; ++i)
      from.data()[i] = static_cast<T>(i % 2 == 0 ? std::numeric_limits<T>::max() : T(i));
    std::vector<T> to(lanes, T{77});
    simd::store_first(to.data(), simd::load_first(from.data(), count), count);
    from.resize(lanes, T{77});
    EXPECT_EQ(to, from);
  }
}

TEST(SimdMemory, PartialLoadsAndStoresTouchOnlyTheirElements) {
  expect_partial_copies<std::int8_t>();
  expect_partial_copies<std::uint8_t>();
  expect_partial_copies<std::int16_t>();
  expect_partial_copies<std::uint16_t>();
  expect_partial_copies<std::int32_t>();
  expect_partial_copies<std::int64_t>();
  expect_partial_copies<float>();
}

template <class T>
void expect_saturating_stores(std::int32_t step) {
  std::int32_t values[2 * lanes];
  for (std::int32_t i = 0; i < 2 * lanes; ++i) values[i] = (i % 2 == 0 ? i : -i) * step;
  T stored[2 * lanes];
  simd::store(stored, simd::load(values), simd::load(values + lanes));
  for (Index i = 0; i < 2 * lanes; ++i)
    EXPECT_EQ(stored[i], std::clamp<std::int32_t>(values[i], std::numeric_limits<T>::min(),
                                                  std::numeric_limits<T>::max()));
}

TEST(SimdMemory, NarrowStoresKeepOrderAndSaturate) {
  for (const std::int32_t step : {1, 50, 9000, 1 << 20}) {
    expect_saturating_stores<std::int8_t>(step);
    expect_saturating_stores<std::int16_t>(step);
  }
}

// Its square is a tie between two floats, which an addend far below a double's last bit breaks.
constexpr reference::ScalarReal near_tie = 1 + 0x1p-12F;
static_assert(fma(near_tie, near_tie, 0x1p-80F).value == 1 + 0x1p-11F + 0x1p-23F);
static_assert(fma(near_tie, near_tie, -0x1p-80F).value == 1 + 0x1p-11F);
static_assert(fma(near_tie, 3e38F, 3e38F).value == std::numeric_limits<float>::infinity());

TEST(SimdMultiplyAdd, RoundsOnceWhereItMustBeReproducible) {
  std::mt19937_64 random(3);
  // Few bits make ties, and the exponents reach from subnormal sums to infinite ones.
  const auto draw = [&](int bits, int reach) {
    const int exponent = static_cast<int>(random() % static_cast<unsigned>(2 * reach)) - reach;
    return std::ldexp(static_cast<float>(static_cast<std::int64_t>(random()) >> (64 - bits)),
                      exponent - bits);
  };
  for (int trial = 0; trial < 20000; ++trial) {
    float a[lanes], b[lanes], c[lanes], results[lanes];
    for (Index i = 0; i < lanes; ++i) {
      a[i] = draw(trial % 2 == 0 ? 14 : 25, 80);
      b[i] = draw(14, 80);
      c[i] = draw(25, 140);
    }
    simd::with_multiply_add(true, [&]<bool Emulated>() {
      simd::store(results,
                  simd::multiply_add<Emulated>(simd::load(a), simd::load(b), simd::load(c)));
    });
    for (Index i = 0; i < lanes; ++i) {
      const auto exact = std::bit_cast<std::int32_t>(std::fma(a[i], b[i], c[i]));
      ASSERT_EQ(std::bit_cast<std::int32_t>(results[i]), exact)
          << a[i] << ' ' << b[i] << ' ' << c[i];
      ASSERT_EQ(std::bit_cast<std::int32_t>(fused_multiply_add(a[i], b[i], c[i])), exact);
    }
  }
}

#if defined(ARMQ_HAS_SME2)
void clear_za(const int&) ARMQ_STREAMING { svzero_za(); }

TEST(SimdStreaming, SavesTheZaThatACallerLeftDormant) {
  const std::size_t side = svcntsb();
  const std::vector<std::uint8_t> row(side, 7);
  std::vector<std::uint8_t> saved(side * side);
  struct alignas(16) {
    void* buffer;
    std::uint64_t rows;
  } block{saved.data(), side};
  asm volatile("smstart za\n mov w12, #3\n ldr za[w12, 0], [%0]\n msr tpidr2_el0, %1"
               :
               : "r"(row.data()), "r"(&block)
               : "x12", "memory");
  sme::stream(clear_za, 0);
  std::uint64_t pending = 1, mode = 1;
  asm volatile("mrs %0, tpidr2_el0\n mrs %1, svcr" : "=r"(pending), "=r"(mode)::"memory");
  EXPECT_EQ(pending, 0U);
  EXPECT_EQ(mode, 0U);
  for (std::size_t at = 0; at < saved.size(); ++at) ASSERT_EQ(saved[at], at / side == 3 ? 7 : 0);
}
#endif

TEST(SimdClamp, KeepsNan) {
  float results[lanes];
  simd::store(results, simd::clamp(simd::Floats(NAN), simd::Floats(0), simd::Floats(6)));
  EXPECT_TRUE(std::isnan(results[0]));
}

}  // namespace
}  // namespace armq::detail
