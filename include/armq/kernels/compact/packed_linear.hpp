#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "armq/kernels/compact/native.hpp"
#include "armq/kernels/compact/reals.hpp"
#include "armq/kernels/ops/packed_linear/job.hpp"

namespace armq::detail::compact {

/// Columns are the lanes, and a few rows share each weight once it is unpacked. The last rows and
/// the last columns of a panel overlap those before them.
template <class Lanes, const PackedLinearJob& Job>
class PackedLinearKernel {
  static constexpr PackedWeights layout = Job.weights;
  static constexpr Index band = ceil_div(Job.rows, ceil_div(Job.rows, Job.on_integers ? 2 : 4));
  using Data = std::conditional_t<Job.on_integers, std::int16_t, float>;

 public:
  ARMQ_FOLDED static void run(const std::byte* const* inputs, std::byte* output) {
    const auto* const words = reinterpret_cast<const std::int32_t*>(inputs[1]);
    for (Index next = 0; next < Job.rows; next += band) {
      const Index row = std::min(next, Job.rows - band);
      Rows rows{reinterpret_cast<const Data*>(inputs[0]) + row * layout.depth()};
      if constexpr (Job.on_integers)
        rows.scales = reinterpret_cast<const float*>(inputs[2]) + row * layout.blocks;
      for (Index column = 0; column < layout.columns; column += layout.panel) {
        float* const to = reinterpret_cast<float*>(output) + row * layout.columns + column;
        const Index width = layout.stride(column);
        const auto in = [&]<class L>(L) ARMQ_FOLDED {
          multiply_panel<L>(rows, words + layout.start(column), width, to);
        };
        width < Lanes::count ? in(Scalar{}) : Lanes::exactly(to, in);
      }
    }
  }

 private:
  struct Rows {
    const Data* data;
    const float* scales = nullptr;
  };

  static constexpr int bits = layout.bits;
  static constexpr Index word_codes = layout.word_codes();

  /// Codes that centre on their zero point become signed if their top bits are flipped.
  static constexpr bool is_centred =
      !layout.has_zero_points && layout.zero_point == 1 << (bits - 1);
  static constexpr auto top_bits =
      static_cast<std::int32_t>(UINT32_MAX / ((1U << bits) - 1) << (bits - 1));

  /// Calls `visit(codes, data)` for each position of a block, and moves past it.
  template <class L, class Visitor>
  ARMQ_FOLDED static void for_each_code(const std::int32_t*& words, Index width, const Data*& data,
                                        Visitor visit) {
    for_count(layout.block_size / word_codes, [&]() ARMQ_FOLDED {
      const auto word = is_centred ? L::load(words) ^ L::all(top_bits) : L::load(words);
      unrolled<word_codes>([&](Index at) ARMQ_FOLDED {
        const int shift = PackedWeights::shift(bits, at);
        visit(is_centred ? L::lower(L::raise(word, 32 - bits - shift), 32 - bits)
                         : L::lower(word, shift) & L::all((1 << bits) - 1),
              data + at);
      });
      words += width;
      data += word_codes;
    });
  }

  template <class L, class Reals = typename L::Reals>
  ARMQ_FOLDED static void add_block(Reals* totals, const std::int32_t*& words, Index width,
                                    Rows& rows) {
    const auto* const header = reinterpret_cast<const float*>(words);
    const Reals scale = L::load(header);
    const Reals zero =
        layout.has_zero_points ? L::load(header + width) : L::reals_of(L::all(layout.zero_point));
    words += layout.header_words() * width;
    if constexpr (Job.on_integers) {
      typename L::Ints sums[band] = {};
      const auto whole_zero = L::whole_part(zero);
      for_each_code<L>(words, width, rows.data, [&](auto codes, const Data* data) ARMQ_FOLDED {
        if constexpr (!is_centred) codes = L::subtract(codes, whole_zero);
        unrolled<band>([&](Index row) ARMQ_FOLDED {
          sums[row] = L::multiply_add(sums[row], codes, data[row * layout.depth()]);
        });
      });
      unrolled<band>([&](Index row) ARMQ_FOLDED {
        const Reals factor = L::times(scale, rows.scales[row * layout.blocks]);
        totals[row] = L::plus(totals[row], L::rounded(L::times(L::reals_of(sums[row]), factor)));
      });
      ++rows.scales;
    } else {
      for_each_code<L>(words, width, rows.data, [&](auto codes, const Data* data) ARMQ_FOLDED {
        const Reals steps = L::reals_of(codes);
        const Reals weights = L::times(is_centred ? steps : L::minus(steps, zero), scale);
        unrolled<band>([&](Index row) ARMQ_FOLDED {
          totals[row] =
              add_product<L, Job.reproducible>(totals[row], weights, data[row * layout.depth()]);
        });
      });
    }
  }

  template <class L>
  [[gnu::noinline, gnu::flatten]] static void multiply_panel(Rows first, const std::int32_t* panel,
                                                             Index width, float* to) {
    for (Index next = 0; next < width; next += L::count) {
      const Index column = std::min(next, width - L::count);
      const std::int32_t* words = panel + column;
      Rows rows = first;
      typename L::Reals totals[band] = {};
      for_count(layout.blocks, [&]() ARMQ_FOLDED { add_block<L>(totals, words, width, rows); });
      unrolled<band>([&](Index row) ARMQ_FOLDED {
        L::store(to + row * layout.columns + column, totals[row]);
      });
    }
  }
};

}  // namespace armq::detail::compact
