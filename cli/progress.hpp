#pragma once

#include <chrono>
#include <ostream>
#include <string>

#include "cli/command.hpp"

namespace armq::cli {

/// A bar on a terminal's last line, which it leaves empty. Elsewhere it shows nothing.
class Progress {
 public:
  Progress(const Console& console, Index total)
      : out_(console.err), total_(total), shown_(console.err_is_terminal && total > 1) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  ~Progress() {
    if (shown_) out_ << "\r\x1b[K" << std::flush;
  }

  void show(Index done) {
    constexpr std::size_t width = 30;
    if (!shown_ || Clock::now() < next_) return;
    next_ = Clock::now() + std::chrono::milliseconds(100);
    std::string bar(width * static_cast<std::size_t>(done) / static_cast<std::size_t>(total_), '#');
    bar.resize(width, '.');
    out_ << "\r[" << bar << "] " << done << '/' << total_ << " samples" << std::flush;
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::ostream& out_;
  Index total_;
  bool shown_;
  Clock::time_point next_{};
};

}  // namespace armq::cli
