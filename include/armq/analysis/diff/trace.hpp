#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <utility>
#include <vector>

#include "armq/analysis/diff/likeness.hpp"

namespace armq::detail::analysis {

/// What a comparison holds of a run on either side of the place where it is.
inline constexpr std::int64_t window_bytes = std::int64_t{24} << 20;

/// The tensors of the other side. A dump's are all there. A run's outputs come first and stay; its
/// other tensors are made as the cursor nears them, and dropped behind it.
class Trace {
 public:
  /// Gives the next tensors of a run, or none at its end.
  using Source = std::function<Result<std::vector<Observed>>()>;

  bool keeps_axes = false;     ///< Its outputs have the model's order of axes.
  bool has_our_names = false;  ///< It is armq's own run of the model.

  explicit Trace(std::vector<Observed> dump) : is_dump_(true) { append(std::move(dump)); }

  Trace(std::vector<Observed> outputs, Source source) : source_(std::move(source)) {
    append(std::move(outputs));
    outputs_ = oldest_ = cursor_ = size();
  }

  /// From a device, which should give armq's own bytes.
  bool is_dump() const { return is_dump_; }
  std::size_t size() const { return tensors_.size(); }
  std::size_t output_count() const { return outputs_; }
  const Status& status() const { return status_; }

  /// One that has been dropped has no elements.
  const Observed& operator[](std::size_t tensor) const { return tensors_[tensor]; }

  std::size_t cursor() const { return cursor_; }

  void move_to(std::size_t tensor) {
    constexpr std::size_t fewest_behind = 2;
    cursor_ = tensor;
    while (!is_dump_ && oldest_ + fewest_behind < cursor_ &&
           bytes_before_[cursor_] - bytes_before_[oldest_] > window_bytes)
      tensors_[oldest_++].tensor = Tensor();
  }

  /// Makes at least `fewest` tensors beyond the cursor, and up to `most` if they are small.
  void look_ahead(std::size_t fewest, std::size_t most) {
    const auto wants_more = [&] {
      return size() <= cursor_ + fewest ||
             (size() <= cursor_ + most &&
              bytes_before_.back() - bytes_before_[cursor_] < window_bytes);
    };
    while (source_ && wants_more()) {
      Result<std::vector<Observed>> more = source_();
      if (!more) status_ = more.error();
      if (!more || more->empty())
        source_ = nullptr;
      else
        append(std::move(*more));
    }
  }

  /// Those at most `reach` from the cursor: on from it, and then back. A dump is a ring, as its
  /// files may be in any order.
  std::array<std::vector<std::size_t>, 2> around(std::size_t reach) const {
    std::vector<std::size_t> ahead, behind;
    const std::size_t after = std::min(reach, is_dump_ ? size() : size() - cursor_);
    const std::size_t before =
        std::min(reach, is_dump_ ? size() - after : cursor_ - std::min(oldest_, cursor_));
    ahead.reserve(after);
    behind.reserve(before);
    for (std::size_t i = 0; i < after; ++i) ahead.push_back((cursor_ + i) % size());
    for (std::size_t i = 1; i <= before; ++i) behind.push_back((cursor_ + size() - i) % size());
    return {std::move(ahead), std::move(behind)};
  }

 private:
  void append(std::vector<Observed> more) {
    for (Observed& seen : more) {
      bytes_before_.push_back(bytes_before_.back() + std::ssize(seen.tensor.bytes()));
      tensors_.push_back(std::move(seen));
    }
  }

  bool is_dump_ = false;
  Source source_;
  Status status_;
  std::deque<Observed> tensors_;
  std::vector<std::int64_t> bytes_before_{0};
  std::size_t outputs_ = 0, oldest_ = 0, cursor_ = 0;
};

}  // namespace armq::detail::analysis
