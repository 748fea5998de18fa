#pragma once

#include "armq/passes/qdq/fold_batch_norm.hpp"

namespace armq {

/// conv(x, w, b) * gain + offset -> conv(x, w * gain, b * gain + offset), for float constants with
/// one number or one for each channel, and for batch norms. Likewise after `linear`.
struct FoldChannelConstants {
  static constexpr std::string_view name = "FoldChannelConstants";
  using needs = Facts<>;
  using gives = Facts<>;

  constexpr Status operator()(Graph& graph) const {
    return rewrite(graph, kit::any_of(graph, Op::batch_norm, Op::add, Op::sub, Op::mul, Op::divide),
                   FoldBatchNorm::fold);
  }
};

}  // namespace armq
