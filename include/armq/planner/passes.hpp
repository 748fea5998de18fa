#pragma once

#include "armq/passes/cleanup/remove_dead_code.hpp"
#include "armq/planner/passes/absorb_margins.hpp"
#include "armq/planner/passes/find_gelu.hpp"
#include "armq/planner/passes/keep_channels_last.hpp"
#include "armq/planner/passes/move_transposes.hpp"
#include "armq/planner/passes/pick_joined_parts.hpp"
#include "armq/planner/passes/resize_last.hpp"
#include "armq/planner/passes/tabulate_chains.hpp"

namespace armq {

/// What `make_plan` does to a lowered graph before it plans, to save work at run time. They change
/// no integer result. Apply them yourself only to see the graph that is planned.
inline constexpr auto planner_passes = RemoveDeadCode{} | FindGelu{} | PickJoinedParts{} |
                                       MoveTransposes{} | KeepChannelsLast{} | ResizeLast{} |
                                       AbsorbMargins{} | TabulateChains{};

namespace detail::planner {
/// The same for firmware, without those that pay only on vector kernels.
inline constexpr auto compact_passes = RemoveDeadCode{} | FindGelu{} | PickJoinedParts{} |
                                       MoveTransposes{} | AbsorbMargins{} | TabulateChains{};
}  // namespace detail::planner

}  // namespace armq
