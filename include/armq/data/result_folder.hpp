#pragma once

// The folder of a run's results, written while the samples run.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "armq/formats/arrays.hpp"
#include "armq/runtime/run_each.hpp"

namespace armq {
namespace detail::data {

class ResultFolder {
 public:
  /// `name` comes before the errors of running.
  ResultFolder(const Plan& plan, const Samples& samples, const RunOptions& options,
               std::string name = {})
      : outputs_(plan.outputs().size()), name_(std::move(name)), runner_(plan, samples, options) {}

  /// Runs until there is something to write. It touches no file.
  Status start() {
    ARMQ_TRY(named(runner_.start(nullptr)));
    files_.resize(runner_.arrays().size());
    return run_on();
  }

  /// Runs the rest. A failure leaves everything as it was.
  Status write(const std::filesystem::path& folder, const WriteOptions& options) {
    return write_folder(folder, results::is_result_name, options, [&](const auto& add) -> Status {
      while (true) {
        for (std::size_t i = 0; i < files_.size(); ++i) ARMQ_TRY(flush(i, add));
        held_bytes_ = 0;
        if (runner_.is_done()) return {};
        ARMQ_TRY(run_on(options.is_cancelled));
        if (options.is_cancelled != nullptr && options.is_cancelled())
          return io_error(folder, "write", std::make_error_code(std::errc::operation_canceled));
      }
    });
  }

 private:
  static constexpr std::int64_t most_held = 8 << 20;

  /// Bytes for a place in an array. Zeros fill the gaps that a layer in a branch leaves.
  struct Part {
    std::int64_t offset;
    std::vector<std::byte> bytes{};

    std::int64_t end() const { return offset + std::ssize(bytes); }
  };

  struct File {
    bool has_header = false;
    std::int64_t written = 0;
    std::vector<Part> held;
  };

  Status named(const Status& status) const {
    return status || name_.empty() ? status : status.error().at(name_);
  }

  Status run_on(bool (*is_cancelled)() = nullptr) {
    const ResultSink hold = [&](Index run, std::span<const std::span<const std::byte>> results) {
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (results[i].empty()) continue;
        std::vector<Part>& held = files_[i].held;
        const std::int64_t offset = std::int64_t{run} * runner_.arrays()[i].run_bytes;
        if (held.empty() || held.back().end() != offset) held.push_back({offset});
        held.back().bytes.insert(held.back().bytes.end(), results[i].begin(), results[i].end());
        held_bytes_ += std::ssize(results[i]);
      }
      return Status();
    };
    while (!runner_.is_done() && held_bytes_ < most_held && !(is_cancelled && is_cancelled()))
      ARMQ_TRY(named(runner_.run_round(hold)));
    return {};
  }

  template <class Add>
  Status flush(std::size_t i, const Add& add) {
    File& file = files_[i];
    const ResultArray& array = runner_.arrays()[i];
    const bool is_output = i < outputs_;
    if (file.held.empty() && !(runner_.is_done() && (is_output || file.has_header))) return {};
    const std::string name =
        is_output ? words("output_", i, ".npy")
                  : results::layer_file_name(i - outputs_, files_.size() - outputs_, array.name);
    if (!std::exchange(file.has_header, true))
      ARMQ_TRY(
          add(name, std::as_bytes(std::span(npy::header_for(array.dtype, array.shape).view()))));
    if (runner_.is_done()) file.held.push_back({element_count(array.shape) * size_of(array.dtype)});
    for (const Part& part : std::exchange(file.held, {})) {
      for (; file.written < part.offset; file.written += most_held) {
        const std::int64_t gap = std::min(part.offset - file.written, most_held);
        ARMQ_TRY(add(name, std::vector<std::byte>(static_cast<std::size_t>(gap))));
      }
      if (!part.bytes.empty()) ARMQ_TRY(add(name, part.bytes));
      file.written = part.end();
    }
    return {};
  }

  std::size_t outputs_;
  std::string name_;
  SampleRunner runner_;
  std::vector<File> files_;
  std::int64_t held_bytes_ = 0;
};

}  // namespace detail::data

/// `run_samples` and `write_results` in one, with few results in memory at a time.
inline Status run_to_folder(const Plan& plan, const Samples& samples,
                            const std::filesystem::path& folder, const RunOptions& running = {},
                            const WriteOptions& writing = {}) {
  detail::data::ResultFolder results(plan, samples, running);
  ARMQ_TRY(results.start());
  return results.write(folder, writing);
}

}  // namespace armq
