#pragma once

#include <flatbuffers/flatbuffers.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "armq/formats/flatbuffer.hpp"
#include "armq/formats/tosa/encoding.hpp"

/// The tables of a .tosa file, with no knowledge of graphs and no checks.
namespace armq::detail::tosa {

/// A string, a list or a table that is already in the file.
using Part = flatbuffers::Offset<void>;
using Parts = std::vector<Part>;

/// A field of a table that is about to be written.
struct Field {
  enum class Kind : std::uint8_t { byte, word, part };

  Field(int at, bool flag) : slot(at), kind(Kind::byte), bits(flag) {}
  Field(int at, std::uint8_t tag) : slot(at), kind(Kind::byte), bits(tag) {}
  Field(int at, std::uint32_t number) : slot(at), kind(Kind::word), bits(number) {}
  Field(int at, Part part) : slot(at), kind(Kind::part), bits(part.o) {}

  int slot;
  Kind kind;
  std::uint32_t bits;
};

using Fields = std::vector<Field>;

class FileWriter {
 public:
  FileWriter() { builder_.ForceDefaults(true); }

  /// Fails unless `bytes` more fit in a FlatBuffer, with room left for the lists that end it.
  Status reserve(std::size_t bytes) {
    constexpr std::size_t most = FLATBUFFERS_MAX_BUFFER_SIZE / 8 * 7;
    if (status_ && builder_.GetSize() + bytes > most)
      status_ = Error(Errc::limit, "a TOSA file cannot take more than ", most, " bytes");
    return status_;
  }

  Part table(const Fields& fields) {
    const flatbuffers::uoffset_t start = builder_.StartTable();
    for (const auto [slot, kind, bits] : fields) {
      const flatbuffers::voffset_t at = field_offset(slot);
      if (kind == Field::Kind::part) builder_.AddOffset(at, Part(bits));
      if (kind == Field::Kind::word) builder_.AddElement<std::uint32_t>(at, bits, 0);
      if (kind == Field::Kind::byte)
        builder_.AddElement<std::uint8_t>(at, static_cast<std::uint8_t>(bits), 0);
    }
    return {builder_.EndTable(start)};
  }

  Part list(const Parts& parts) { return builder_.CreateVector(parts).Union(); }

  Part numbers(const Shape& values) {
    std::vector<std::int32_t> narrow;
    for (const Index value : values) narrow.push_back(static_cast<std::int32_t>(value));
    return builder_.CreateVector(narrow).Union();
  }

  Part string(std::string_view text) {
    if (!reserve(text.size())) text = "";
    return builder_.CreateSharedString(std::string(text)).Union();
  }

  /// `wanted`, with a number if need be: Arm's tools look names up across all blocks.
  Part unique_name(std::string_view wanted) {
    std::string stem(wanted);
    for (char& character : stem)
      if (static_cast<unsigned char>(character) < ' ') character = '_';
    std::string name = stem;
    while (!name_uses_.try_emplace(name, 0).second)
      name = stem + '_' + std::to_string(++name_uses_[stem]);
    return string(name);
  }

  /// Equal data is stored once, whichever tensors of whichever blocks hold it.
  Part data(std::span<const std::byte> bytes) {
    if (!reserve(bytes.size())) bytes = {};
    const std::string_view content(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    const auto [entry, is_new] = data_.try_emplace(std::string(content));
    if (is_new) {
      builder_.ForceVectorAlignment(bytes.size(), 1, 8);
      const auto* first = reinterpret_cast<const std::uint8_t*>(entry->first.data());
      entry->second = builder_.CreateVector(first, bytes.size()).Union();
    }
    return entry->second;
  }

  /// A variable has its initial value as `contents`.
  Part tensor(Part name, const Type& type, Part contents, bool is_variable = false) {
    return table({{TensorSlot::name, name},
                  {TensorSlot::shape, numbers(type.shape)},
                  {TensorSlot::type, code_of(type.dtype)},
                  {TensorSlot::data, contents},
                  {TensorSlot::variable, is_variable},
                  {TensorSlot::variable_name, is_variable ? name : string("")}});
  }

  /// Every block has a region of the same name to itself. The first one is the graph.
  Result<std::vector<std::byte>> finish(const Parts& regions, std::uint32_t major_number = 1,
                                        std::uint32_t minor_number = 0) {
    ARMQ_TRY(reserve(0));
    const Part version = table({{VersionSlot::major_number, major_number},
                                {VersionSlot::minor_number, minor_number},
                                {VersionSlot::patch_number, 0U},
                                {VersionSlot::draft, false}});
    builder_.Finish(table({{RootSlot::version, version}, {RootSlot::regions, list(regions)}}),
                    "TOSA");
    const auto* first = reinterpret_cast<const std::byte*>(builder_.GetBufferPointer());
    return std::vector<std::byte>(first, first + builder_.GetSize());
  }

 private:
  flatbuffers::FlatBufferBuilder builder_;
  std::unordered_map<std::string, Index> name_uses_;
  std::unordered_map<std::string, Part> data_;
  Status status_;
};

/// Collects the tensors and operators of one block.
class BlockContents {
 public:
  explicit BlockContents(FileWriter& file) : file_(file) {}

  FileWriter& file() const { return file_; }

  Part declare(Part name, const Type& type) { return declare(name, type, file_.data({})); }

  Part declare(Part name, const Type& type, Part data, bool is_variable = false) {
    tensors_.push_back(file_.tensor(name, type, data, is_variable));
    return name;
  }

  /// The attributes' tag is the operator's code, unless it is given.
  void add(std::uint32_t code, const Fields& attributes, const Parts& inputs, const Parts& outputs,
           std::uint32_t tag = 0) {
    operators_.push_back(file_.table(
        {{OperatorSlot::code, code},
         {OperatorSlot::attribute_tag, static_cast<std::uint8_t>(tag != 0 ? tag : code)},
         {OperatorSlot::attributes, file_.table(attributes)},
         {OperatorSlot::inputs, file_.list(inputs)},
         {OperatorSlot::outputs, file_.list(outputs)}}));
  }

  /// The name of this block's one CONST with these elements. A list of int64 is a CONST_SHAPE.
  Part constant(const Tensor& tensor, std::string_view name) {
    const Shape& shape = tensor.shape();
    const Part data = file_.data(pack(tensor));
    const auto [entry, is_new] =
        constants_.try_emplace({data.o, tensor.dtype(), {shape.begin(), shape.end()}});
    if (!is_new) return entry->second;
    const Part unique = entry->second = file_.unique_name(name);
    const bool is_shape = tensor.dtype() == DType::int64;
    if (is_shape)
      shapes_.push_back(file_.table({{ShapeSlot::name, unique},
                                     {ShapeSlot::count, static_cast<std::uint32_t>(tensor.size())},
                                     {ShapeSlot::data, data}}));
    else
      declare(unique, {tensor.dtype(), shape}, data);
    add(is_shape ? const_shape_code : const_code, {}, {}, {unique});
    return unique;
  }

  /// The block within its region.
  Part finish(Part name, const Parts& inputs, const Parts& outputs) {
    const Part block = file_.table({{BlockSlot::name, name},
                                    {BlockSlot::operators, file_.list(operators_)},
                                    {BlockSlot::tensors, file_.list(tensors_)},
                                    {BlockSlot::inputs, file_.list(inputs)},
                                    {BlockSlot::outputs, file_.list(outputs)},
                                    {BlockSlot::shapes, file_.list(shapes_)}});
    return file_.table({{RegionSlot::name, name}, {RegionSlot::blocks, file_.list({block})}});
  }

 private:
  FileWriter& file_;
  Parts operators_, tensors_, shapes_;
  std::map<std::tuple<flatbuffers::uoffset_t, DType, std::vector<Index>>, Part> constants_;
};

}  // namespace armq::detail::tosa
