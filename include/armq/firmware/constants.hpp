#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "armq/firmware/program_steps.hpp"
#include "armq/graph/graph.hpp"

namespace armq::detail::firmware {

/// FNV-1a, with its upper bits folded into the lower.
constexpr std::uint32_t hash_of(const std::byte* bytes, std::size_t count) {
  std::uint32_t hash = 2166136261U;
  for (std::size_t at = 0; at < count; ++at)
    hash = (hash ^ static_cast<std::uint32_t>(bytes[at])) * 16777619U;
  return hash ^ hash >> 16;
}

/// What goes into flash: the constants that a run reads, and of equal ones only the first.
///
/// The program's constants are cut into pieces: each buffer, and within a convolution's each array,
/// since layers with the same weights seldom have the same scales. A buffer exists only from the
/// first setup step that writes it to the last that reads it, so copies never pile up.
class Constants {
 public:
  using Bytes = std::vector<std::byte>;

  /// Runs the setup steps of a program that was made from `graph`.
  constexpr Constants(const Program& program, const Graph& graph) {
    for (const Index start : program.constant_starts) buffers_.push_back({start});
    buffers_.push_back({round_up(program.constant_bytes, compact::alignment)});
    cut(program);
    find_uses(program);
    for (const ProgramStep& step : program.setup) run_setup(program, graph, step);
  }

  constexpr Index bytes() const { return bytes_; }

  /// Calls `visit(offset, bytes)` for each piece that is stored, in order. Zeros lie between them.
  template <class Visitor>
  constexpr void for_each(const Visitor& visit) const {
    for (const Kept& kept : kept_) visit(kept.offset, kept.bytes);
  }

  constexpr void copy_to(std::byte* zeros) const {
    for (const Kept& kept : kept_)
      std::copy_n(kept.bytes.data(), kept.bytes.size(), zeros + kept.offset);
  }

  /// From an offset among the program's constants to one among these.
  constexpr Index moved(Index offset) const {
    const Piece& piece = pieces_[position_of(pieces_, offset)];
    return piece.kept == none ? 0 : kept_[piece.kept].offset + (offset - piece.start);
  }

  /// The job finds its arrays from where its bias is, and they may now lie before that.
  constexpr compact::ConvJob moved(compact::ConvJob job, const planner::Address& packing) const {
    for (Index* array : {&job.multipliers, &job.exponents, &job.table, &job.weights})
      if (packing.constant) *array = moved(packing.offset + *array) - moved(packing.offset);
    return job;
  }

  /// For each step of a run, the bytes that it is the first to read.
  constexpr std::vector<Index> bytes_by_step(const Program& program) const {
    std::vector<Index> bytes;
    std::vector<char> is_counted(kept_.size(), 0);
    for (const ProgramStep& step : program.steps) {
      bytes.push_back(0);
      for_each_constant(program, step, [&](std::size_t buffer) {
        for (std::size_t at = first_piece(buffer); at < first_piece(buffer + 1); ++at)
          if (const std::size_t kept = pieces_[at].kept; std::exchange(is_counted[kept], 1) == 0)
            bytes.back() += room_for(kept_[kept].bytes);
      });
    }
    return bytes;
  }

 private:
  static constexpr std::size_t none = SIZE_MAX;

  // Both lists end with one that starts where the constants end.

  struct Buffer {
    Index start = 0;
    Index setup_uses = 0;  ///< Those that are yet to come.
    bool is_read_by_runs = false;
    Bytes bytes{};
  };

  struct Piece {
    Index start = 0;
    std::size_t kept = none;
  };

  struct Kept {
    Index offset;
    std::uint32_t hash;
    Bytes bytes;
  };

  /// The last of a sorted list that starts at or before `offset`.
  template <class Item>
  static constexpr std::size_t position_of(const std::vector<Item>& items, Index offset) {
    const auto is_before = [](Index at, const Item& item) { return at < item.start; };
    const Item* const first = items.data();
    return static_cast<std::size_t>(
        std::upper_bound(first, first + items.size(), offset, is_before) - first - 1);
  }

  static constexpr Index room_for(const Bytes& bytes) {
    return round_up(std::ssize(bytes), compact::alignment);
  }

  constexpr std::size_t first_piece(std::size_t buffer) const {
    return buffer < buffers_.size() ? position_of(pieces_, buffers_[buffer].start)
                                    : pieces_.size() - 1;
  }

  /// Calls `visit(buffer)` for each input of a step that is among the program's constants.
  template <class Visitor>
  constexpr void for_each_constant(const Program& program, const ProgramStep& step,
                                   const Visitor& visit) const {
    for (std::size_t i = 0; i < step.input_count; ++i)
      if (const planner::Address& at = program.addresses[step.first_input + i];
          at.constant && at.source == ValueId::none)
        visit(position_of(buffers_, at.offset));
    if (step.bands != ProgramStep::no_bands)  // A chain's script.
      for_each_constant(program, program.pieces[static_cast<std::size_t>(step.bands)], visit);
  }

  constexpr void cut(const Program& program) {
    LeanVector<Index> starts;
    for (const Buffer& buffer : buffers_) starts.push_back(buffer.start);
    for (const ProgramStep& step : program.steps) {
      if (step.kind != planner::job_kind<compact::ConvJob> || !packing_of(program, step).constant)
        continue;
      const auto& job = program.job<compact::ConvJob>(step);
      for (const Index array : {job.multipliers, job.exponents, job.weights,
                                job.form.has_table ? job.table : job.weights})
        starts.push_back(packing_of(program, step).offset + array);
    }
    std::sort(starts.begin(), starts.end());
    for (const Index start : starts)
      if (pieces_.empty() || pieces_.back().start != start) pieces_.push_back({start});
    by_hash_.assign(std::bit_ceil(2 * pieces_.size()), none);
  }

  constexpr void find_uses(const Program& program) {
    for (const ProgramStep& step : program.setup) {
      ++buffers_[position_of(buffers_, step.output)].setup_uses;
      for_each_constant(program, step, [&](std::size_t at) { ++buffers_[at].setup_uses; });
    }
    const auto mark = [&](std::size_t at) { buffers_[at].is_read_by_runs = true; };
    for (const ProgramStep& step : program.reset) for_each_constant(program, step, mark);
    for (const ProgramStep& step : program.steps) for_each_constant(program, step, mark);
  }

  constexpr std::byte* room_at(Index offset) {
    const std::size_t at = position_of(buffers_, offset);
    Buffer& buffer = buffers_[at];
    if (buffer.bytes.empty() && at + 1 < buffers_.size())
      buffer.bytes.assign(static_cast<std::size_t>(buffers_[at + 1].start - buffer.start), {});
    return buffer.bytes.data() + (offset - buffer.start);
  }

  constexpr void run_setup(const Program& program, const Graph& graph, const ProgramStep& step) {
    const std::byte* inputs[ProgramStep::max_inputs] = {};
    for (std::size_t i = 0; i < step.input_count; ++i) {
      const planner::Address& at = program.addresses[step.first_input + i];
      if (at.source != ValueId::none)
        inputs[i] = graph.constant(at.source).bytes().data() + at.offset;
      else if (at.constant)
        inputs[i] = room_at(at.offset);
    }
    run_plainly(program, step, inputs, room_at(step.output));
    const auto end_use = [&](std::size_t at) {
      if (--buffers_[at].setup_uses == 0) release(at);
    };
    for_each_constant(program, step, end_use);
    end_use(position_of(buffers_, step.output));
  }

  /// The last piece has the weights, and takes over the buffer's memory.
  constexpr void release(std::size_t buffer) {
    Bytes bytes = std::exchange(buffers_[buffer].bytes, {});
    if (!buffers_[buffer].is_read_by_runs || bytes.empty()) return;
    const auto start_of = [&](std::size_t piece) {
      return bytes.begin() + (pieces_[piece].start - buffers_[buffer].start);
    };
    const std::size_t last = first_piece(buffer + 1) - 1;
    for (std::size_t at = first_piece(buffer); at < last; ++at)
      pieces_[at].kept = keep(Bytes(start_of(at), start_of(at + 1)));
    bytes.erase(bytes.begin(), start_of(last));
    pieces_[last].kept = keep(std::move(bytes));
  }

  constexpr std::size_t keep(Bytes bytes) {
    const std::uint32_t hash = hash_of(bytes.data(), bytes.size());
    std::size_t slot = hash % by_hash_.size();
    for (; by_hash_[slot] != none; slot = (slot + 1) % by_hash_.size())
      if (const Kept& other = kept_[by_hash_[slot]]; other.hash == hash && other.bytes == bytes)
        return by_hash_[slot];
    const Index offset = std::exchange(bytes_, bytes_ + room_for(bytes));
    kept_.push_back({offset, hash, std::move(bytes)});
    return by_hash_[slot] = kept_.size() - 1;
  }

  std::vector<Buffer> buffers_;
  std::vector<Piece> pieces_;
  std::vector<Kept> kept_;
  std::vector<std::size_t> by_hash_;  ///< Positions in `kept_`, by open addressing.
  Index bytes_ = 0;
};

}  // namespace armq::detail::firmware
