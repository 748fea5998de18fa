#include "cli/json.hpp"

#include <charconv>
#include <cmath>
#include <iterator>

#include "cli/utf8.hpp"

namespace armq::cli {

Json::Json(double number) : Json() {
  char digits[32];
  if (std::isfinite(number))
    text_.assign(digits, std::to_chars(digits, std::end(digits), number).ptr);
}

Json::Json(std::string_view text) : text_("\"") {
  for_each_character(text, [&](const Character& character) {
    if (!character.is_valid) {
      text_ += "\\ufffd";
    } else if (character.is_control()) {
      text_ += "\\u";
      for (const int shift : {12, 8, 4, 0})
        text_ += "0123456789abcdef"[character.code >> shift & 15];
    } else {
      if (character.code == '"' || character.code == '\\') text_ += '\\';
      text_ += character.bytes;
    }
  });
  text_ += '"';
}

Json Json::boolean(bool holds) {
  Json made;
  made.text_ = holds ? "true" : "false";
  return made;
}

Json Json::array(const std::vector<Json>& items) {
  std::vector<std::string> parts;
  parts.reserve(items.size());
  for (const Json& item : items) parts.push_back(item.text_);
  return enclosed('[', parts, ']');
}

Json Json::object(const Members& members) {
  std::vector<std::string> parts;
  parts.reserve(members.size());
  for (const auto& [key, value] : members) parts.push_back(Json(key).text_ + ": " + value.text_);
  return enclosed('{', parts, '}');
}

Json Json::enclosed(char open, const std::vector<std::string>& parts, char close) {
  Json whole;
  whole.text_.assign(1, open);
  for (const std::string& part : parts)
    whole.text_.append(&part == parts.data() ? "" : ", ").append(part);
  whole.text_ += close;
  return whole;
}

}  // namespace armq::cli
