#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <utility>

#include "armq/analysis/diff/trace.hpp"
#include "armq/analysis/diff/walk.hpp"

namespace armq::detail::analysis {

/// A layer's result in a sound run.
struct SoundResult {
  Tensor tensor;
  bool may_drift = false;  ///< It is a loop or a branch, and no run has shown that it does not.
};

/// The results of a sound run, made only as they are asked for. Of the layers before the latest
/// that was asked for, it keeps a sample.
class Baseline {
 public:
  /// Is called for each layer in turn.
  using Source = std::function<Result<SoundResult>(const Layer&)>;

  Baseline(const Course& course, Source source) : course_(course), source_(std::move(source)) {}

  /// The graph's own evaluation.
  static Source evaluating(Walk& walk) {
    return [&walk](const Layer& layer) -> Result<SoundResult> {
      while (!walk.has_reached(layer)) ARMQ_TRY(walk.step());
      return SoundResult{walk[layer.value], layer.is_compound};
    };
  }

  const Status& status() const { return status_; }

  /// The layers are asked for in order.
  Result<const SoundResult*> at(std::size_t layer) {
    move_to(layer);
    ARMQ_TRY(status_);
    return &held_[layer - first_].result;
  }

  struct Claims {
    double own = HUGE_VAL, others = HUGE_VAL;
  };

  /// How near a tensor comes to the result of a layer, and to those of the layers around it.
  Claims claims_on(const Observed& seen, std::size_t layer) {
    constexpr std::size_t fewest_ahead = 3;
    move_to(layer);
    while (end() <= layer + reach() && (end() <= layer + fewest_ahead || bytes_ < window_bytes))
      if (!add()) break;
    Claims claims;
    for (std::size_t i = first_; i < end(); ++i) {
      double& nearest = i == layer ? claims.own : claims.others;
      nearest = std::min(nearest, held_[i - first_].sampled.distance_to(seen));
    }
    return claims;
  }

 private:
  struct Held {
    SampledResult sampled;
    SoundResult result;
  };

  std::size_t reach() const { return course_.reach() / 4; }
  std::size_t end() const { return first_ + held_.size(); }

  bool add() {
    if (!status_ || end() == course_.layers.size()) return false;
    const Layer& layer = course_.layers[end()];
    Result<SoundResult> made = source_(layer);
    if (!made) {
      status_ = made.error();
      return false;
    }
    bytes_ += std::ssize(made->tensor.bytes());
    held_.push_back({{layer.type, made->tensor, course_.arrangements}, std::move(*made)});
    return true;
  }

  void move_to(std::size_t layer) {
    for (; current_ < end() || add(); ++current_) {
      if (current_ == layer) return;
      bytes_ -= std::ssize(std::exchange(held_[current_ - first_].result.tensor, {}).bytes());
      for (; first_ + reach() <= current_; ++first_) held_.pop_front();
    }
  }

  const Course& course_;
  Source source_;
  Status status_;
  std::deque<Held> held_;
  std::size_t first_ = 0, current_ = 0;
  std::int64_t bytes_ = 0;
};

}  // namespace armq::detail::analysis
