#pragma once

// What an array needs, to become one of a model's inputs.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/core/stored_array.hpp"
#include "armq/runtime/conversion.hpp"

namespace armq::detail::fitting {

inline Shape without_first_axis(Shape shape) {
  if (!shape.empty()) shape.erase(0);
  return shape;
}

/// What turns codes that are saved in one type into those of its unsigned twin.
inline std::int64_t offset_of(DType saved, DType codes) {
  return is_unsigned(codes) ? -min_of(saved) : 0;
}

/// Codes of an unsigned type may also come as armq lowers them: signed, with the zero point moved
/// to match.
inline bool can_hold(DType saved, DType codes) {
  if (codes == DType::int4) codes = DType::int8;
  // A float could not tell wider ones apart.
  return size_of(codes) <= 2 && (saved == codes || saved == rules::signed_twin(codes));
}

inline Error misfit(const StoredArray& given, const Graph& graph, ValueId input, const Text& hint) {
  return Error(Errc::invalid, "holds ", given.dtype, given.shape, ", but the input '",
               graph.name(input), "' is ", graph.dtype(input), graph.shape(input), hint);
}

/// Pixels and sound are saved as uint8, int16 and uint16, so only the user knows which they are.
inline Error ambiguous(const StoredArray& given, const Graph& graph, ValueId input,
                       const Quantization& codes) {
  return misfit(given, graph, input,
                concat(". If these are real values, such as pixels or sound, scale them as the ",
                       "model expects and give them as float32; if they are quantized with scale ",
                       codes.scale, " and zero point ", codes.zero_point, ", take them as codes"));
}

inline Result<Conversion> conversion_for(const StoredArray& given, const Graph& graph,
                                         ValueId input, bool are_codes) {
  const DType from = given.dtype, to = graph.dtype(input);
  if (from == to || (to == DType::int4 && from == DType::int8) ||
      (to == DType::int48 && from == DType::int64) ||
      (rules::signed_twin(from) == to && is_read_as_unsigned(graph, input)))
    return Conversion{from, to};

  Text hint;
  if (const std::optional<attr::Codes> codes = codes_of_input(graph, input)) {
    if (can_hold(from, codes->dtype)) {
      Quantization meant = codes->quantization;
      meant.zero_point -= static_cast<std::int32_t>(offset_of(from, codes->dtype));
      if (are_codes || from == DType::int8) return Conversion{from, to, meant};
      return ambiguous(given, graph, input, meant);
    }
    if (size_of(codes->dtype) <= 2)
      hint = concat("; give real values as float32, or ", codes->dtype, " if already quantized",
                    are_codes || (size_of(codes->dtype) == 1 && !is_unsigned(codes->dtype))
                        ? ""
                        : ", and take them as codes");
  } else if (const Quantization held = scale_of_input(graph, input)) {
    if (from == DType::float32) return Conversion{from, to, held, graph.recipe().quantize};
    hint = concat(", quantized with scale ", held.scale, " and zero point ", held.zero_point,
                  "; give such codes, or real values as float32");
  } else if (from == DType::float32 && is_integer(to)) {
    hint = concat(", and the model has no one scale to quantize them with");
  }
  return misfit(given, graph, input, hint);
}

class DequantizedSource final : public ByteSource {
 public:
  DequantizedSource(const StoredArray& array, const Quantization& codes)
      : ByteSource(array.elements->size() / size_of(array.dtype) * size_of(DType::float32)),
        source_(array.elements),
        conversion_{array.dtype, DType::float32, codes} {}

 private:
  Status fill(std::int64_t offset, std::span<std::byte> into) override {
    const Index size = size_of(conversion_.from), real_size = size_of(DType::float32);
    buffer_.resize(static_cast<std::size_t>(std::ssize(into) / real_size * size));
    ARMQ_TRY(source_->read(offset / real_size * size, buffer_));
    conversion_.apply(buffer_, into);
    return {};
  }

  std::shared_ptr<ByteSource> source_;
  Conversion conversion_;
  std::vector<std::byte> buffer_;
};

/// The reals that an array of codes stands for; unless the input takes the same codes, or has no
/// scale to tell.
inline StoredArray meaning(const StoredArray& array, const Quantization& codes, const Graph& graph,
                           ValueId input) {
  const Quantization own = scale_of_input(graph, input);
  const bool takes_reals = own || graph.dtype(input) == DType::float32;
  if (!codes || !takes_reals || (own == codes && graph.dtype(input) == array.dtype)) return array;
  return {array.name, DType::float32, array.shape,
          std::make_shared<DequantizedSource>(array, codes)};
}

/// Says so if an array would fit with its channels at the other end.
inline Text layout_hint(const Shape& given, const Shape& wanted) {
  const Index spatial = wanted.size() - 2, rank = given.size();
  if (spatial < 1 || spatial > 3 || rank <= spatial) return {};
  const Index first = rank - spatial - 1;
  const std::string_view axes =
      std::string_view("DHW").substr(static_cast<std::size_t>(3 - spatial));
  const Text channels_first = concat("NC", axes), channels_last = concat('N', axes, 'C');

  Shape to_front = identity_permutation(rank - 1);
  to_front.insert(first, rank - 1);
  for (const bool is_last : {true, false}) {
    const Shape order = is_last ? to_front : inverse(to_front);
    const Shape turned = permuted(given, order);
    if (std::equal(turned.begin() + first, turned.end(), wanted.begin() + 1))
      return concat("; the data looks like ", is_last ? channels_last : channels_first,
                    ", and the model takes ", is_last ? channels_first : channels_last,
                    ": save numpy.transpose(x, ", order, ")");
  }
  return {};
}

}  // namespace armq::detail::fitting
