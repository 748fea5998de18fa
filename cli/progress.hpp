#pragma once

#include <chrono>
#include <cstdint>
#include <ostream>
#include <string>
#include <utility>

#include "cli/command.hpp"

namespace armq::cli {

/// A bar on a terminal's last line, with the rate and the time left. It leaves that line empty.
/// Elsewhere it shows nothing.
class Progress {
 public:
  Progress(const Console& console, Index total, std::string unit = "samples")
      : out_(console.err),
        total_(total),
        unit_(std::move(unit)),
        shown_(console.err_is_terminal && total > 1) {
    show(0);
  }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  ~Progress() {
    if (shown_) out_ << "\r\x1b[K" << std::flush;
  }

  void show(Index done) {
    constexpr std::size_t width = 20;
    if (!shown_ || Clock::now() < next_) return;
    next_ = Clock::now() + std::chrono::milliseconds(100);
    std::string bar(width * static_cast<std::size_t>(done) / static_cast<std::size_t>(total_), '#');
    bar.resize(width, '.');
    std::string line = words("\r[", bar, "] ", grouped(done), '/', grouped(total_), ' ', unit_);
    if (done > 0) {
      const double rate =
          static_cast<double>(done) / std::chrono::duration<double>(Clock::now() - start_).count();
      line += words(", ", rate < 100 ? fixed(rate, 1) : grouped(static_cast<std::int64_t>(rate)),
                    "/s, ", clock_time(static_cast<double>(total_ - done) / rate), " left");
    }
    out_ << line << "\x1b[K" << std::flush;
  }

 private:
  using Clock = std::chrono::steady_clock;

  /// Such as 0:07 or 1:02:03.
  static std::string clock_time(double time) {
    const auto seconds = static_cast<std::int64_t>(time) + 1;
    const auto two_digits = [](std::int64_t number) { return words(100 + number % 60).substr(1); };
    const std::string start =
        seconds < 3600 ? words(seconds / 60) : words(seconds / 3600, ':', two_digits(seconds / 60));
    return words(start, ':', two_digits(seconds));
  }

  std::ostream& out_;
  Index total_;
  std::string unit_;
  bool shown_;
  Clock::time_point start_ = Clock::now(), next_{};
};

}  // namespace armq::cli
