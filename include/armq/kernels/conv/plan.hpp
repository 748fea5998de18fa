#pragma once

// Every algorithm slides a window over the input, and does its work where the window *stops*. Each
// has a window of its own, which it derives from the layer's:
//
//   direct, sliding   The layer's, as for picked and outer. A stop is an output pixel.
//   depthwise         A lower one, since a lane holds as many rows as its dot is deep.
//   winograd          The input of a tile, such as 6x6 with a stride of 4. A stop is a tile.
//
// A *block* is a box of stops. Its input is first staged in scratch memory, padded and in the form
// that the dot takes, so that no inner loop knows of edges. A *panel* is a few vectors of output
// channels. One *item* of work is one panel of one block.

#include <cstdint>
#include <string_view>

#include "armq/kernels/conv/kernel_list.hpp"
#include "armq/kernels/conv/outer_plan.hpp"
#include "armq/kernels/conv/output_plan.hpp"
#include "armq/kernels/isa/alignment.hpp"

namespace armq::detail {

/// A multiple of the rows of every whole tile.
inline constexpr Index whole_tiles = 24;

/// A window that slides along one axis of the input.
struct ConvAxis {
  Index inputs = 1, stops = 1;
  Index size = 1, stride = 1, dilation = 1, before = 0;
  Index input_stride = 0;  ///< In elements.
};

/// The layer as it was given. No algorithm changes it.
struct ConvShape {
  // Spelled out, as GCC 12 loses the defaults of `= {}` once a constant expression has set an axis.
  ConvAxis axes[conv_axes] = {{}, {}, {}, {}};
  Index input_channels = 1, input_elements = 1;
  Index groups = 1, output_channels = 1;
  std::int32_t input_zero_point = 0, weight_zero_point = 0;
};

/// An axis of the algorithm's window, cut into blocks. A block's input is a row of *slots*, and
/// stop `s` finds its tap `k` in the slot `s * step + k * tap_step`.
struct BlockedAxis : ConvAxis {
  Index block = 1;  ///< The stops in a whole block.
  Index step = 1, tap_step = 1;
  Index pitch = 1;       ///< Inputs from slot to slot. Zero: each stop has slots of its own.
  Index slot_bytes = 0;  ///< From slot to slot.
};

/// The output channels, as runs that no panel may straddle: the groups of a dense layer, or else
/// all.
struct ConvPanels {
  Index groups = 1, group_channels = 1;
  Index width = 1;  ///< The channels in a whole panel.
};

/// The output channels from the `first` up to the `last`.
struct ChannelRange {
  Index first, last;
};

/// Steps of the sum that read adjacent bytes, counted from a stop's first.
struct ConvRun {
  std::int32_t begin, end;
  std::int32_t first_step;
};

/// The sum for one stop is `rows` rows of steps, each cut into `cuts` runs. A segment of runs is
/// summed in registers: few enough for its weights to stay in cache, and for A16W8 not to overflow.
struct ConvSum {
  Index rows = 1, row_steps = 1;
  Index cuts = 1, run_steps = 1;
  Index segment_runs = 1;
  Index unit = 1;  ///< Steps come this many at once, with their weights side by side in each lane.
};

struct DirectPlan {
  bool in_place = false;       ///< The input is as the dot takes it, so its pixels are the slots.
  bool fused = false;          ///< Whole tiles are rescaled as they leave their registers.
  bool one_pixel = false;      ///< It is the product of a matrix and a vector.
  bool shares_inputs = false;  ///< Neighbouring pixels can share their loads, in a `RowTile`.
  /// A weight less its zero point may not fit a byte. The sum then runs over the window this many
  /// times, with bytes that add up to the weight.
  Index passes = 1;
};

/// Where the steps of a panel are in the packed bytes, as picked_tile.hpp reads them.
struct PickedPanel {
  Index weights, weight_bytes, windows;
};

/// Where the arrays start. A `PickedPanel` stands at the number of its first vector.
struct PickedPlan {
  Index panels = 0, windows = 0;
};

/// How depthwise.hpp stages its input.
enum class DepthwiseLayout : std::uint8_t {
  rows,
  column,  ///< Only the batch and the height have more than one input or stop.
  folded,  ///< A stop is several pixels of a row, and its channels are all of theirs.
};

struct DepthwisePlan {
  DepthwiseLayout layout = DepthwiseLayout::rows;
  Index shares = 1;  ///< The items of a sliding block, each with about as many channels.
};

/// The transformed input is `[position][batch][depth][tile row][tile][patch][channel]`.
struct WinogradPlan {
  Index patches[2] = {1, 1};  ///< A larger window is cut into patches of 3x3.
  Index position_bytes = 0, axis_bytes[conv_axes] = {}, patch_bytes = 0;
  /// Only floats have these, and the `verdicts`. They serve winograd_guard.hpp.
  struct {
    Index gains, plain_weights, plain_runs;
  } packed = {};
  struct {
    Index transformed, products, verdicts;
  } scratch = {};
};

/// What a tile of floats needs after Winograd's sums.
struct TileVerdict {
  std::int32_t first_slot = 0;      ///< In bytes.
  std::uint16_t empty_windows = 0;  ///< A bit for each output, row by row, that has only zeros.
  bool uneven = false;              ///< It has to be summed directly.
};

/// How one instruction set runs one convolution. It is trivially copyable and holds no pointers.
struct ConvPlan {
  Index packed_bytes = 0;
  Index scratch_bytes = 0;  ///< For each thread. The staged input comes first.
  Index items = 0;          ///< Independent pieces of work, of about equal cost.
  Index macs = 0;           ///< Those of the direct algorithm, whichever runs.

  Isa isa = Isa::reference;
  ConvKernelId kernel = {};
  bool reproducible = false, local_bound = false;  ///< As in `ConvLayer`, and only for floats.
  Index threads = 1;  ///< As in `ConvLayer`, but only for integers, whose sums have no order.
  ConvShape layer = {};
  OutputPlan output = {};

  BlockedAxis axes[conv_axes] = {{}, {}, {}, {}};
  ConvPanels panels = {};
  ConvSum sum = {};
  Index chunk = 1;  ///< The pixels whose sums are held at once.
  /// What the dot sees in place of a real zero. The bias takes its products away again.
  std::int32_t seen_zero = 0;
  /// Where the weights start, and the tables of a sum's runs and of the first slot of each stop.
  struct {
    Index weights, runs, stops;
  } packed = {};

  DirectPlan direct = {};
  PickedPlan picked = {};
  OuterPlan outer = {};
  DepthwisePlan depthwise = {};
  WinogradPlan winograd = {};
};

/// The name of the kernel, such as "winograd4".
constexpr std::string_view kernel_name(const ConvPlan& plan) {
  return plan.isa == Isa::reference ? "reference" : name_of(plan.kernel);
}

}  // namespace armq::detail
