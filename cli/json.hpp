#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace armq::cli {

/// A JSON value, as its text.
class Json {
 public:
  using Members = std::vector<std::pair<std::string_view, Json>>;

  Json() : text_("null") {}
  Json(std::integral auto number) : text_(std::to_string(number)) {}
  /// With the digits that give the same double back. JSON has only null for NaN and infinity.
  Json(double number);
  /// A byte that is not UTF-8 becomes the replacement character.
  Json(std::string_view text);

  static Json boolean(bool holds);
  static Json array(const std::vector<Json>& items);
  static Json object(const Members& members);

  const std::string& text() const { return text_; }

 private:
  static Json enclosed(char open, const std::vector<std::string>& parts, char close);

  std::string text_;
};

}  // namespace armq::cli
