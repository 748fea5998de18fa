#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <random>
#include <string>
#include <string_view>

namespace armq::fuzz {

/// Edits JSON so that it stays JSON, which a flipped byte seldom does.
class JsonMutator {
 public:
  explicit JsonMutator(unsigned seed) : random_(seed) {}

  std::size_t below(std::size_t bound) { return bound == 0 ? 0 : random_() % bound; }

  /// `donor` gives values for the same keys. It may be a copy of `text`.
  void mutate(std::string& text, std::string_view donor) {
    const std::size_t choice = below(8);
    if (choice < 4) return change_number(text);
    if (choice < 7) return graft(text, donor);
    resize_list(text);
  }

 private:
  static constexpr std::size_t none = std::string_view::npos;

  /// The length of the value that `text` starts with.
  static std::size_t value_size(std::string_view text) {
    int depth = 0;
    bool quoted = false;
    std::size_t at = 0;
    for (; at < text.size(); ++at) {
      const char c = text[at];
      if (c == '\\') ++at;
      if (c == '"') quoted = !quoted;
      if (quoted) continue;
      depth += (c == '[' || c == '{') - (c == ']' || c == '}');
      if (depth < 0 || (depth == 0 && c == ',')) break;
    }
    return std::min(at, text.size());
  }

  /// The end of the first `mark` after a random place, or else after the start.
  std::size_t after_any(std::string_view text, std::string_view mark) {
    std::size_t at = text.find(mark, below(text.size()));
    if (at == none) at = text.find(mark);
    return at == none ? none : at + mark.size();
  }

  static std::string_view value_at(std::string_view text, std::size_t at) {
    return text.substr(at, value_size(text.substr(at)));
  }

  std::string any_number() {
    static constexpr std::string_view edges[] = {
        "127",   "-128",  "255",      "256",        "32767",       "-32768",
        "65536", "16384", "16777216", "2147483647", "-2147483648", "9223372036854775807",
        "0.0",   "1e-45", "1e-20",    "1e-300",     "3e38",        "-9223372036854775808",
        "0.5",   "-1.5",  "1000.0",   "1e300",      "1e20",        "\"Infinity\"",
        "1000",  "46341", "1000000",  "\"NaN\""};
    if (below(2) == 0) return std::string(edges[below(std::size(edges))]);
    return std::to_string(static_cast<int>(below(12)) - 3);
  }

  void change_number(std::string& text) {
    static constexpr std::string_view marks[] = {
        "\"as_int\":", "\"as_int\":", "\"as_float\":", "\"as_ints\":", "\"as_ints\":", "\":"};
    std::size_t at = after_any(text, marks[below(std::size(marks))]);
    for (std::size_t skip = below(3); at != none; at = text.find_first_of(",]}", at)) {
      at = text.find_first_of("-0123456789", at);
      if (at == none || skip-- == 0 || text[at - 1] == ':' || text[at - 2] == ':') break;
    }
    if (at == none || std::string_view(" :,[").find(text[at - 1]) == none) return;
    text.replace(at, value_at(text, at).size(), any_number());
  }

  void graft(std::string& text, std::string_view donor) {
    const std::size_t at = after_any(text, below(4) == 0 ? "\"target\":" : "\":");
    if (at == none || at < 3) return;
    const std::size_t key = text.rfind('"', at - 3);
    if (key == none) return;
    const std::size_t from = after_any(donor, std::string_view(text).substr(key, at - key));
    if (from != none) text.replace(at, value_at(text, at).size(), value_at(donor, from));
  }

  /// Repeats or drops the first item of a list.
  void resize_list(std::string& text) {
    const std::size_t at = after_any(text, "[");
    if (at == none) return;
    const std::string item(value_at(text, at));
    if (below(2) == 0)
      text.insert(at, item + ',');
    else
      text.erase(at, item.size() + (text[at + item.size()] == ',' ? 1 : 0));
  }

  std::minstd_rand random_;
};

}  // namespace armq::fuzz
