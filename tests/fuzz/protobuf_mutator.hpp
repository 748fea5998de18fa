#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <vector>

#include "tests/fuzz/number_mutator.hpp"

namespace armq::fuzz {

/// Edits one field of a protocol buffer, and keeps the lengths around it true. It knows no schema:
/// whatever parses as a message is taken for one.
class ProtobufMutator {
 public:
  explicit ProtobufMutator(unsigned seed) : numbers_(seed) {}

  /// `donor` gives fields for the same places. It may be a copy of `message`.
  void mutate(std::string& message, const std::string& donor, int depth = 0) {
    Fields fields = parse(message);
    if (fields.empty() || depth > 40) return change_bytes(message, donor);
    const auto chosen = fields.begin() + pick(fields, 0);
    Field other = *chosen;
    if (const Fields gifts = parse(donor); !gifts.empty())
      other = gifts.begin()[pick(gifts, chosen->tag)];

    const std::size_t choice = numbers_.below(depth == 0 ? 400 : 32);
    if (choice == 0)
      fields.erase(chosen);
    else if (choice < 3)
      fields.insert(chosen, other);
    else if (choice == 3)
      *chosen = other;
    else if (chosen->type == Wire::length_delimited)
      mutate(chosen->bytes, other.bytes, depth + 1);
    else if (chosen->type == Wire::fixed32)
      chosen->number = numbers_.real();
    else
      chosen->number = static_cast<std::uint64_t>(numbers_.integer());
    message = serialize(fields);
  }

 private:
  using Wire = protozero::pbf_wire_type;

  struct Field {
    protozero::pbf_tag_type tag;
    Wire type;
    std::uint64_t number = 0;
    std::string bytes{};
  };
  using Fields = std::vector<Field>;

  /// Empty if it is no message. ONNX has no field beyond 31, and none of 64 bits that matters.
  static Fields parse(const std::string& message) try {
    Fields fields;
    for (protozero::pbf_reader in(message); in.next();) {
      Field& field = fields.emplace_back(Field{in.tag(), in.wire_type()});
      if (field.tag > 31 || field.type == Wire::fixed64) return {};
      if (field.type == Wire::length_delimited)
        field.bytes = in.get_bytes();
      else
        field.number = field.type == Wire::fixed32 ? in.get_fixed32() : in.get_uint64();
    }
    return fields;
  } catch (const protozero::exception&) {
    return {};
  }

  static std::string serialize(const Fields& fields) {
    std::string message;
    protozero::pbf_writer out(message);
    for (const auto& [tag, type, number, bytes] : fields) {
      if (type == Wire::length_delimited)
        out.add_bytes(tag, bytes);
      else if (type == Wire::fixed32)
        out.add_fixed32(tag, static_cast<std::uint32_t>(number));
      else
        out.add_uint64(tag, number);
    }
    return message;
  }

  /// Most likely a field with `tag`, or else one that is not a name.
  std::ptrdiff_t pick(const Fields& fields, protozero::pbf_tag_type tag) {
    std::size_t at = 0;
    for (int tries = tag != 0 ? 32 : 3; tries > 0; --tries) {
      const Field& field = fields[at = numbers_.below(fields.size())];
      if (tag != 0 ? field.tag == tag : !is_name(field.bytes)) break;
    }
    return static_cast<std::ptrdiff_t>(at);
  }

  static bool is_name(const std::string& bytes) {
    return !bytes.empty() &&
           std::ranges::all_of(bytes, [](char c) { return c >= ' ' && c <= '~'; });
  }

  void change_bytes(std::string& bytes, const std::string& donor) {
    if (is_name(bytes) || bytes.empty())
      bytes = donor;
    else
      numbers_.mutate({reinterpret_cast<std::uint8_t*>(bytes.data()), bytes.size()});
  }

  NumberMutator numbers_;
};

}  // namespace armq::fuzz
