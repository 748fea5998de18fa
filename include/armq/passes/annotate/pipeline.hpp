#pragma once

// The passes that say which tensors of a float graph are to be quantized.

#include "armq/passes/annotate/fold_channel_constants.hpp"
#include "armq/passes/annotate/mark_borders.hpp"
#include "armq/passes/annotate/mark_layers.hpp"
#include "armq/passes/annotate/restore_floats.hpp"
#include "armq/passes/annotate/use_integer_forms.hpp"
#include "armq/passes/checks.hpp"
#include "armq/passes/cleanup/fold_constants.hpp"
#include "armq/passes/cleanup/merge_movement.hpp"
#include "armq/passes/cleanup/remove_dead_code.hpp"
#include "armq/passes/norms/find_norms.hpp"
#include "armq/passes/qdq/carry_captured_inputs.hpp"
#include "armq/passes/qdq/find_linear_layers.hpp"
#include "armq/passes/qdq/find_softmaxes.hpp"
#include "armq/passes/qdq/inline_constant_operands.hpp"
#include "armq/passes/recurrent/lower_recurrences.hpp"

namespace armq {
namespace detail::annotation {

/// Once all weights are floats, no unsigned codes are in its way.
struct FindFloatLinearLayers : FindLinearLayers {
  using needs = Facts<>;
};

}  // namespace detail::annotation

/// From a source graph to a float one whose nodes are the layers that will run on integers.
inline constexpr auto find_layers =
    Validate{} | RemoveDeadCode{} | RestoreFloats{} | CarryCapturedInputs{} |
    InlineConstantOperands{} | FoldConstants{} | detail::annotation::FindFloatLinearLayers{} |
    FindSoftmaxes{} | TakeRangeFromClamp{} | SinkDequantize{} | MergeMovement{} | FoldConstants{} |
    LowerRecurrences{} | FindNorms{} | FoldConstants{} | RemoveDeadCode{} | UseIntegerForms{} |
    FoldChannelConstants{};

/// Gives each tensor that has none its mark.
inline constexpr auto mark_tensors = MarkBorders{} | MarkLayers{} | RemoveDeadCode{};

/// A backend's passes go between the two halves, or after both.
inline constexpr auto annotate = find_layers | mark_tensors;

}  // namespace armq
