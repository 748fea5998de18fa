#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "armq/analysis/layers.hpp"
#include "armq/graph/rules/tosa_types.hpp"

namespace armq::detail::analysis {

/// What the files of a dump may leave open. One device answers alike for all of them.
struct Convention {
  bool flips_sign = false;  ///< Codes are unsigned where the model's are signed, or the reverse.
  bool floats_are_codes = false;  ///< If they are whole numbers, as when parsed from a log.
};

/// Gives the tensors of a dump the types of the layers that they may be from.
class DumpReader {
 public:
  DumpReader(const std::vector<Layer>& layers, Convention convention)
      : layers_(layers), convention_(convention) {}

  /// Codes in a type that is wider than their layer's, such as Python's integers, lose that width.
  Tensor narrowed(const Tensor& saved) const {
    if (saved.dtype() == DType::float32 && !convention_.floats_are_codes) return saved;
    std::optional<DType> codes;
    for (const Layer& layer : layers_) {
      const DType dtype = layer.type.dtype;
      if (element_count(layer.type.shape) != saved.size() || !is_integer(dtype)) continue;
      if (is_integer(saved.dtype()) && size_of(dtype) >= std::min<Index>(size_of(saved.dtype()), 4))
        return saved;
      if (size_of(dtype) <= 2 && (!codes || size_of(dtype) > size_of(*codes)))
        codes = as_stored(dtype);
    }
    if (!codes || saved.dtype() == DType::boolean) return saved;
    const std::vector<double> numbers = numbers_of(saved);
    const auto is_code = [&](double number) {
      return number == std::round(number) && number >= static_cast<double>(min_of(*codes)) &&
             number <= static_cast<double>(max_of(*codes));
    };
    return std::ranges::all_of(numbers, is_code) ? Tensor(*codes, saved.shape(), numbers) : saved;
  }

  /// A flat tensor for each type in which some layer has as many bytes; codes before floats.
  std::vector<Tensor> readings_of(const Tensor& raw) const {
    std::vector<Tensor> found;
    const auto add = [&](DType dtype) {
      if (std::ranges::count(found, dtype, &Tensor::dtype) != 0) return false;
      Tensor& tensor = found.emplace_back(dtype, Shape{raw.size() / size_of(dtype)});
      std::ranges::copy(raw.bytes(), tensor.bytes().begin());
      return true;
    };
    const auto fits = [&](const Layer& layer, DType dtype) {
      return element_count(layer.type.shape) * size_of(dtype) == raw.size();
    };
    for (const Layer& layer : layers_)
      if (fits(layer, layer.type.dtype)) add(as_stored(layer.type.dtype));
    for (const Layer& layer : layers_)
      if (layer.type.quantization && fits(layer, DType::float32) && add(DType::float32) &&
          !are_plausible(found.back()))
        found.pop_back();
    if (found.empty()) found.push_back(raw);
    return found;
  }

 private:
  DType as_stored(DType dtype) const {
    if (dtype == DType::int4) return DType::int8;
    if (!convention_.flips_sign) return dtype;
    if (dtype == DType::int8) return DType::uint8;
    return dtype == DType::int16 ? DType::uint16 : rules::signed_twin(dtype);
  }

  /// Integers that are read as floats have exponents of all sizes, and NaNs of all kinds.
  static bool are_plausible(const Tensor& reals) {
    constexpr std::uint32_t plain_nan = 0x7FC00000;
    return std::ranges::all_of(reals.view<float>(), [](float real) {
      const float size = std::abs(real);
      return size == 0 || (size > 1e-20F && size < 1e9F) || std::isinf(size) ||
             std::bit_cast<std::uint32_t>(size) == plain_nan;
    });
  }

  const std::vector<Layer>& layers_;
  Convention convention_;
};

}  // namespace armq::detail::analysis
