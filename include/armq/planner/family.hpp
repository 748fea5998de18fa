#pragma once

#include "armq/core/lean/optional.hpp"
#include "armq/core/result.hpp"
#include "armq/kernels/ops/pool/job.hpp"

namespace armq::detail::planner {

class Schedule;
struct ConvTask;
struct Group;
struct Place;

constexpr void keep_layout(Schedule&) {}

/// All that differs between the sets of kernels that a program can be for: those of a `Plan`, and
/// those of firmware.
struct Family {
  Index alignment;  ///< Of every buffer.
  /// Chooses a kernel, and adds its step and the one that packs its weights.
  Status (*add_conv)(Schedule& schedule, const ConvTask& task);
  /// As `Launch::lead`.
  LeanOptional<Index> (*pool_lead)(const PoolJob& job);
  /// MATMUL runs on the convolution's tiles, and takes a tail. Otherwise it is the plain loop.
  bool tiles_matmul = false;
  /// The other kernels take gates, byte factors, a resize's rescale, and tensors with a `Pitch`.
  bool fast_ops = false;
  /// Parts get a `PartCall`, whose tensors a device's driver takes as they lie.
  bool aligns_parts = false;
  /// Adds the steps of a `finished` group. A family without `tiles_matmul` has such groups.
  void (*add_finished)(Schedule& schedule, const Group& group, const Place& output) = nullptr;
  /// May give the finished steps another layout of the arena, with `Bands`.
  void (*lay_out)(Schedule& schedule) = keep_layout;
  bool takes_rows = false;  ///< The first input then has a step, which that must replace.
};

}  // namespace armq::detail::planner
