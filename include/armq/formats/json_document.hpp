#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "armq/core/result.hpp"

namespace armq::detail {

/// A parsed text as one flat list, each value followed by its children. It takes a fraction of a
/// tree's memory and time, and nothing that touches it recurses.
struct JsonTape {
  enum class Kind : std::uint8_t { null, boolean, integer, real, text, array, object };
  struct Span {
    std::uint32_t offset = 0, size = 0;
  };
  struct Token {
    std::int64_t bits = 0;  ///< An integer, a double or a `Span`.
    Span key{};
    std::uint32_t end = 0;  ///< The token after this one and its children.
    Kind kind = Kind::null;
  };

  std::string_view view(Span span) const { return {characters.data() + span.offset, span.size}; }

  std::vector<Token> tokens;
  std::string characters;
};

/// A value on a tape. What is missing or of another kind reads as null, so lookups can be chained.
class Json {
  using Kind = JsonTape::Kind;

 public:
  Json() = default;
  Json(const JsonTape* tape, std::uint32_t at) : tape_(tape), at_(at) {}

  explicit operator bool() const { return token().kind != Kind::null; }
  bool is_array() const { return token().kind == Kind::array; }
  bool is_object() const { return token().kind == Kind::object; }
  bool is_boolean() const { return token().kind == Kind::boolean; }
  bool is_true() const { return token().kind == Kind::boolean && token().bits != 0; }

  std::optional<std::int64_t> integer() const {
    return token().kind == Kind::integer ? std::optional(token().bits) : std::nullopt;
  }

  /// Any number, and a boolean as 0 or 1.
  std::optional<double> number() const {
    const JsonTape::Token own = token();
    if (own.kind == Kind::real) return std::bit_cast<double>(own.bits);
    if (own.kind != Kind::integer && own.kind != Kind::boolean) return std::nullopt;
    return static_cast<double>(own.bits);
  }

  std::string_view text() const {
    if (token().kind != Kind::text) return {};
    return tape_->view(std::bit_cast<JsonTape::Span>(token().bits));
  }

  /// The key of a member of an object.
  std::string_view key() const { return tape_ != nullptr ? tape_->view(token().key) : ""; }

  // The children of an array or object. A value is its own iterator.
  Json begin() const { return {tape_, tape_ != nullptr ? at_ + 1 : 0}; }
  Json end() const { return {tape_, token().end}; }
  Json operator*() const { return *this; }
  Json& operator++() { return *this = end(); }
  bool operator==(const Json&) const = default;

  Json front() const { return begin() == end() ? Json() : begin(); }

  std::vector<Json> items() const {
    std::vector<Json> found;
    for (const Json child : *this) found.push_back(child);
    return found;
  }

  Json operator[](std::string_view wanted) const {
    for (const Json child : *this)
      if (child.key() == wanted) return child;
    return {};
  }

 private:
  JsonTape::Token token() const {
    return tape_ != nullptr ? tape_->tokens[at_] : JsonTape::Token{};
  }

  const JsonTape* tape_ = nullptr;
  std::uint32_t at_ = 0;
};

/// Finds the members of large objects in constant time.
class JsonIndex {
 public:
  void add(Json object) {
    for (const Json member : object) members_.emplace(member.key(), member);
  }

  Json operator[](std::string_view key) const {
    const auto found = members_.find(key);
    return found == members_.end() ? Json() : found->second;
  }

 private:
  std::unordered_map<std::string_view, Json> members_;
};

/// Records the events of nlohmann's parser on a tape.
class JsonRecorder {
  using Kind = JsonTape::Kind;

 public:
  JsonRecorder(JsonTape& tape, std::string_view text) : tape_(&tape), text_(text) {}

  bool null() { return add(Kind::null, 0); }
  bool boolean(bool value) { return add(Kind::boolean, value ? 1 : 0); }
  bool number_integer(std::int64_t value) { return add(Kind::integer, value); }
  bool number_unsigned(std::uint64_t value) {
    if (value > INT64_MAX) return number_float(static_cast<double>(value), {});
    return number_integer(static_cast<std::int64_t>(value));
  }
  bool number_float(double value, const std::string&) {
    return add(Kind::real, std::bit_cast<std::int64_t>(value));
  }
  bool string(const std::string& text) {
    return add(Kind::text, std::bit_cast<std::int64_t>(keep(text)));
  }
  static bool binary(const nlohmann::json::binary_t&) { return false; }
  bool key(const std::string& text) {
    key_ = keep(text);
    return true;
  }
  bool start_object(std::size_t) { return open(Kind::object); }
  bool start_array(std::size_t) { return open(Kind::array); }
  bool end_object() { return end_array(); }
  bool end_array() {
    tape_->tokens[open_.back()].end = size();
    open_.pop_back();
    return true;
  }
  bool parse_error(std::size_t position, const std::string&, const nlohmann::json::exception&) {
    const std::string_view before = text_.substr(0, position - 1);
    status_ = Error(Errc::invalid, "broken JSON at byte ", position, ", in line ",
                    std::ranges::count(before, '\n') + 1);
    return false;
  }

  const Status& status() const { return status_; }

 private:
  static constexpr std::size_t max_depth = 1000;

  std::uint32_t size() const { return static_cast<std::uint32_t>(tape_->tokens.size()); }

  JsonTape::Span keep(const std::string& text) {
    const auto offset = static_cast<std::uint32_t>(tape_->characters.size());
    tape_->characters += text;
    return {offset, static_cast<std::uint32_t>(text.size())};
  }

  bool add(Kind kind, std::int64_t bits) {
    tape_->tokens.push_back({bits, std::exchange(key_, {}), size() + 1, kind});
    return true;
  }

  bool open(Kind kind) {
    open_.push_back(size());
    if (open_.size() <= max_depth) return add(kind, 0);
    status_ = Error(Errc::limit, "the JSON is more than ", max_depth, " levels deep");
    return false;
  }

  JsonTape* tape_;
  std::string_view text_;
  std::vector<std::uint32_t> open_;
  JsonTape::Span key_;
  Status status_;
};

/// Owns a tape. Its values stay good when it moves.
class JsonDocument {
 public:
  /// `text` is shorter than 4 GB.
  static Result<JsonDocument> parse(std::string_view text) {
    JsonDocument document;
    JsonRecorder recorder(*document.tape_, text);
    nlohmann::json::sax_parse(text.data(), text.data() + text.size(), &recorder);
    ARMQ_TRY(recorder.status());
    return document;
  }

  Json root() const { return tape_->tokens.empty() ? Json() : Json(tape_.get(), 0); }

 private:
  std::shared_ptr<JsonTape> tape_ = std::make_shared<JsonTape>();
};

}  // namespace armq::detail
