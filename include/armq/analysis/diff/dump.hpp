#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "armq/analysis/diff/likeness.hpp"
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
  DumpReader(const std::vector<Layer>& layers, Convention convention) : convention_(convention) {
    for (const Layer& layer : layers) {
      const Kind kind{layer.type.dtype, !!layer.type.quantization, layer.output >= 0};
      std::vector<Kind>& kinds = kinds_[element_count(layer.type.shape)];
      if (std::ranges::count(kinds, kind) == 0) kinds.push_back(kind);
    }
  }

  /// Codes may be saved in a type that is wider than their layer's, such as Python's integers. This
  /// gives the tensor in each type that it may stand for.
  std::vector<Observed> narrowings_of(const Observed& saved) const {
    const DType wide = saved.tensor.dtype();
    if (wide == DType::boolean || (wide == DType::float32 && !convention_.floats_are_codes))
      return {saved};
    if (std::optional<Observed> bits = as_unsigned(saved)) return {*std::move(bits)};
    std::vector<Observed> found;
    std::vector<DType> tried;
    for (const Kind& layer : kinds_of(saved.tensor.size())) {
      if (!is_integer(layer.dtype)) continue;
      const bool is_narrower = size_of(layer.dtype) < std::min<Index>(size_of(wide), 4);
      const DType dtype = is_narrower ? as_stored(layer.dtype) : wide;
      if (dtype == DType::float32 || std::ranges::count(tried, dtype) != 0) continue;
      tried.push_back(dtype);
      if (!is_narrower)
        found.insert(found.begin(), saved);
      else if (std::optional<Observed> codes = narrowed(saved, dtype))
        found.push_back(*std::move(codes));
    }
    if (found.empty()) found.push_back(saved);
    return found;
  }

  /// A flat tensor for each type in which some layer has as many bytes; codes before floats.
  std::vector<Tensor> readings_of(const Tensor& raw) const {
    std::vector<Tensor> found;
    const auto add = [&](DType dtype) {
      if (std::ranges::count(found, dtype, &Tensor::dtype) != 0) return false;
      found.push_back(tensor_of(dtype, {raw.size() / size_of(dtype)}, raw.bytes()));
      return true;
    };
    const auto kinds_in = [&](Index width) {
      return raw.size() % width == 0 ? kinds_of(raw.size() / width) : std::span<const Kind>();
    };
    for (const Index width : {1, 2, 4, 8})
      for (const Kind& layer : kinds_in(width))
        if (size_of(layer.dtype) == width) add(as_stored(layer.dtype));
    if (std::ranges::any_of(kinds_in(size_of(DType::float32)), &Kind::has_codes) &&
        add(DType::float32) && !are_plausible(found.back()))
      found.pop_back();
    if (found.empty()) found.push_back(raw);
    return found;
  }

 private:
  struct Kind {
    DType dtype;
    bool has_codes, is_output;

    bool operator==(const Kind&) const = default;
  };

  /// Those of the layers with so many elements.
  std::span<const Kind> kinds_of(Index size) const {
    const auto found = kinds_.find(size);
    return found == kinds_.end() ? std::span<const Kind>() : found->second;
  }

  /// A run of a TOSA file leaves the bits of unsigned ends in the signed type.
  std::optional<Observed> as_unsigned(const Observed& saved) const {
    for (const Kind& layer : kinds_of(saved.tensor.size()))
      if (convention_.flips_sign && is_unsigned(layer.dtype) && layer.is_output &&
          rules::signed_twin(layer.dtype) == saved.tensor.dtype())
        return Observed{saved.name,
                        tensor_of(layer.dtype, saved.tensor.shape(), saved.tensor.bytes())};
    return std::nullopt;
  }

  static std::optional<Observed> narrowed(const Observed& saved, DType codes) {
    const std::vector<double> numbers = numbers_of(saved.tensor);
    Index beyond = 0;
    for (const double number : numbers) {
      if (number != std::round(number)) return std::nullopt;
      beyond += number < static_cast<double>(min_of(codes)) ||
                number > static_cast<double>(max_of(codes));
    }
    if (beyond == 0) return Observed{saved.name, Tensor(codes, saved.tensor.shape(), numbers)};
    // A kernel that fails to saturate leaves some.
    if (4 * beyond > saved.tensor.size()) return std::nullopt;
    return Observed{.name = saved.name, .tensor = saved.tensor, .overflows = codes};
  }

  DType as_stored(DType dtype) const {
    if (dtype == DType::int4) return DType::int8;
    if (!convention_.flips_sign) return dtype;
    if (dtype == DType::int8) return DType::uint8;
    return dtype == DType::int16 ? DType::uint16 : rules::signed_twin(dtype);
  }

  /// Integers that are read as floats have exponents of all sizes, and NaNs of all kinds. A fault
  /// may leave a few such among true floats.
  static bool are_plausible(const Tensor& reals) {
    constexpr std::uint32_t plain_nan = 0x7FC00000;
    Index usual = 0, odd = 0;
    for (const float real : reals.view<float>()) {
      const float size = std::abs(real);
      const bool is_usual = (size > 1e-20F && size < 1e9F) || std::isinf(size) ||
                            std::bit_cast<std::uint32_t>(size) == plain_nan;
      if (size != 0) ++(is_usual ? usual : odd);
    }
    return usual >= 9 * odd;
  }

  std::map<Index, std::vector<Kind>> kinds_;
  Convention convention_;
};

}  // namespace armq::detail::analysis
