#include "armq/core/elementary.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

namespace armq::detail {
namespace {

constexpr double awkward_reals[] = {0, 5e-324, 1e-300, 1e-20, 0.25, 0.5,   1,       2,
                                    3, 30,     709,    710,   800,  1e300, 1.7e308, math::infinity};

/// It is enough that the compiler accepts every step.
constexpr bool evaluates_everywhere(Function first, Function last) {
  for (auto id = static_cast<int>(first); id <= static_cast<int>(last); ++id) {
    const auto function = static_cast<Function>(id);
    for (const double x : awkward_reals)
      for (const double sign : {-1.0, 1.0}) evaluate(function, sign * x, 1.5, 20);
    if (!math::is_nan(evaluate(function, math::not_a_number, 1.5, 20))) return false;
  }
  return true;
}
static_assert(evaluates_everywhere(Function::acos, Function::mish));
static_assert(evaluates_everywhere(Function::reciprocal, Function::softplus));
static_assert(math::sqrt(6.25) == 2.5 && math::pow(-1.5, 3) == -3.375 && math::log2(0.125) == -3);

std::vector<double> sample_reals() {
  std::vector<double> reals(std::begin(awkward_reals), std::end(awkward_reals));
  for (int step = 1; step < 1000; ++step) {
    reals.push_back(step / 97.0);
    reals.push_back(std::pow(1.99, step));
    reals.push_back(std::pow(0.9, step));
    reals.push_back(step * math::half_pi);
  }
  for (const double real : std::vector(reals)) reals.push_back(-real);
  return reals;
}

testing::AssertionResult agrees(double actual, double expected) {
  const bool close = std::isfinite(expected)
                         ? std::abs(actual - expected) <= 1e-12 * std::abs(expected) + 1e-305
                         : actual == expected || (std::isnan(actual) && std::isnan(expected));
  if (close) return testing::AssertionSuccess();
  return testing::AssertionFailure() << actual << " is off by " << actual - expected;
}

TEST(Elementary, MatchesTheStandardLibrary) {
  using F = Function;
  const std::pair<Function, double (*)(double)> twins[] = {
      {F::acos, std::acos},
      {F::acosh, std::acosh},
      {F::asin, std::asin},
      {F::asinh, std::asinh},
      {F::atan, std::atan},
      {F::atanh, std::atanh},
      {F::ceil, std::ceil},
      {F::cos, std::cos},
      {F::cosh, std::cosh},
      {F::erf, std::erf},
      {F::exp, std::exp},
      {F::expm1, std::expm1},
      {F::floor, std::floor},
      {F::log, std::log},
      {F::log10, std::log10},
      {F::log1p, std::log1p},
      {F::log2, std::log2},
      {F::sin, std::sin},
      {F::sinh, std::sinh},
      {F::sqrt, std::sqrt},
      {F::tan, std::tan},
      {F::tanh, std::tanh},
      {F::round, std::nearbyint},
      {F::reciprocal, [](double x) { return 1 / x; }},
      {F::rsqrt, [](double x) { return 1 / std::sqrt(x); }},
      {F::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }},
      {F::silu, [](double x) { return x / (1 + std::exp(-x)); }},
      {F::gelu, [](double x) { return x * (std::erfc(-x / std::sqrt(2.0)) / 2); }},
      {F::mish, [](double x) { return x * std::tanh(std::log1p(std::exp(x))); }}};
  for (const auto& [function, twin] : twins)
    for (const double x : sample_reals())
      ASSERT_TRUE(agrees(evaluate(function, x), twin(x))) << name_of(function) << " of " << x;
}

TEST(Elementary, PowerMatchesTheStandardLibrary) {
  for (const double y : {0.0, 0.5, 1.0, 2.0, 2.5, 3.0, 7.0, 8.0, 1e300, math::infinity})
    for (const double x : sample_reals())
      for (const double sign : {-1.0, 1.0})
        ASSERT_TRUE(agrees(math::pow(x, sign * y), std::pow(x, sign * y))) << x << "^" << sign * y;
}

TEST(Elementary, ErfinvUndoesErf) {
  for (const double x : sample_reals()) {
    if (std::abs(x) > 2) continue;
    ASSERT_TRUE(agrees(math::erfinv(std::erf(x)), x)) << x;
  }
  for (int bits = 2; bits < 53; ++bits)
    EXPECT_TRUE(agrees(std::erfc(math::erfinv(1 - std::exp2(-bits))), std::exp2(-bits))) << bits;
}

TEST(Elementary, ActivationsFollowTheirFormulas) {
  const double inner = std::sqrt(1 / math::half_pi) * 1.044715;
  EXPECT_TRUE(agrees(evaluate(Function::gelu_tanh, 1), (1 + std::tanh(inner)) / 2));
  EXPECT_TRUE(agrees(evaluate(Function::elu, -1, 2, 3), 6 * std::expm1(-1)));
  EXPECT_TRUE(agrees(evaluate(Function::celu, -1, 2), 2 * std::expm1(-0.5)));
  EXPECT_TRUE(agrees(evaluate(Function::softplus, 1, 2, 20), std::log1p(std::exp(2)) / 2));
  EXPECT_EQ(evaluate(Function::softplus, 11, 2, 20), 11);
  EXPECT_EQ(evaluate(Function::hardswish, -1.5), -0.375);
  EXPECT_EQ(evaluate(Function::hardsigmoid, 1, 0.25, 0.5), 0.75);
  EXPECT_EQ(evaluate(Function::leaky_relu, -2, 0.25), -0.5);
  EXPECT_EQ(evaluate(Function::remainder, -1, 3), 2);
  EXPECT_EQ(evaluate(Function::sign, -7), -1);
}

}  // namespace
}  // namespace armq::detail
