#pragma once

#include <cstdint>

namespace armq::detail::firmware {

/// What the functions of a C header return. Those headers hold the numbers, so new ones go last.
enum class CStatus : std::uint8_t {
  ok,
  arena_too_small,
  state_too_small,
  misaligned,
  overlap,
  not_reset,
  no_callback,
  run_failed,
  wrong_result,
};

/// The state of a C caller ends with a word that says which model has reset it.
using Stamp = std::uint32_t;

}  // namespace armq::detail::firmware
