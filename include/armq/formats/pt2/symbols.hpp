#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <string_view>
#include <unordered_map>

#include "armq/core/result.hpp"
#include "armq/core/rounding.hpp"

namespace armq::detail::pt2 {

/// Works out the sizes of a dynamic export, which are SymPy's spelling of expressions:
/// `Mul(Integer(4), Symbol('s0', positive=True, integer=True))`.
class Symbols {
 public:
  /// The symbol's name if the expression is no more than a symbol; otherwise empty.
  static std::string_view name_in(std::string_view expression) {
    constexpr std::string_view opening = "Symbol('";
    if (!expression.starts_with(opening)) return {};
    expression.remove_prefix(opening.size());
    return expression.substr(0, expression.find('\''));
  }

  void define(std::string_view name, double value) { values_[name] = value; }

  Result<double> evaluate(std::string_view expression) const {
    ARMQ_LET(value, parse(expression, 0));
    if (!expression.empty()) return unreadable();
    return value;
  }

 private:
  static constexpr int max_depth = 64;

  static Error unreadable() { return Error(Errc::invalid, "a symbolic size is unreadable"); }

  static std::string_view take_until(std::string_view& text, std::string_view stops) {
    const std::string_view taken = text.substr(0, text.find_first_of(stops));
    text.remove_prefix(taken.size());
    return taken;
  }

  static bool skip(std::string_view& text, std::string_view prefix) {
    if (!text.starts_with(prefix)) return false;
    text.remove_prefix(prefix.size());
    return true;
  }

  static Result<double> literal(std::string_view text) {
    if (text == "true" || text == "false") return text == "true" ? 1.0 : 0.0;
    double value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size()) return unreadable();
    return value;
  }

  Result<double> symbol(std::string_view name) const {
    if (const auto found = values_.find(name); found != values_.end()) return found->second;
    if (name.starts_with('s'))
      return Error(Errc::unsupported, "the size ", name, " is dynamic, which only a leading batch ",
                   "axis may be; export again without it in dynamic_shapes");
    return Error(Errc::unsupported, "the number ", name, " depends on the data; keep it in a ",
                 "tensor of fixed shape, using torch.where in place of masks and .item()");
  }

  /// Consumes one expression from the front of `text`.
  Result<double> parse(std::string_view& text, int depth) const {
    const std::string_view head = take_until(text, "(),");
    if (!skip(text, "(")) return literal(head);
    if (skip(text, "'")) {  // Symbol('s0', ...) or Float('0.5', ...)
      const std::string_view quoted = take_until(text, "'");
      take_until(text, ")");
      if (!skip(text, ")")) return unreadable();
      return head == "Symbol" ? symbol(quoted) : literal(quoted);
    }
    if (depth == max_depth) return unreadable();
    ARMQ_LET(value, parse(text, depth + 1));
    if (skip(text, ")")) return apply(head, value);
    while (skip(text, ", ")) {
      ARMQ_LET(next, parse(text, depth + 1));
      ARMQ_LET(folded, apply(head, value, next));
      value = folded;
    }
    if (!skip(text, ")")) return unreadable();
    return value;
  }

  static Error unknown(std::string_view function) {
    return Error(Errc::unsupported, "a size uses ", function, "; export with a fixed batch");
  }

  static Result<double> apply(std::string_view function, double x) {
    if (function == "Integer" || function == "ToFloat" || function == "Identity") return x;
    if (function == "floor" || function == "FloorToInt") return math::floor(x);
    if (function == "ceiling" || function == "CeilToInt") return math::ceil(x);
    if (function == "TruncToInt") return math::trunc(x);
    if (function == "Not") return x == 0 ? 1.0 : 0.0;
    return unknown(function);
  }

  static Result<double> apply(std::string_view function, double x, double y) {
    const auto truth = [](bool holds) { return holds ? 1.0 : 0.0; };
    if (function == "Add") return x + y;
    if (function == "Mul") return x * y;
    if (function == "Max" || function == "Or") return std::max(x, y);
    if (function == "Min" || function == "And") return std::min(x, y);
    if (function == "Equality") return truth(x == y);
    if (function == "Unequality") return truth(x != y);
    if (function == "LessThan") return truth(x <= y);
    if (function == "GreaterThan") return truth(x >= y);
    if (function == "StrictLessThan") return truth(x < y);
    if (function == "StrictGreaterThan") return truth(x > y);
    if (function == "Pow" && (y == 2 || y == 3)) return x * x * (y == 3 ? x : 1);
    if (y == 0) return unknown(function);
    if (function == "FloorDiv" || function == "CleanDiv") return math::floor(x / y);
    if (function == "Mod" || function == "PythonMod")
      return x - math::unfused(y * math::floor(x / y));
    if (function == "Rational" || function.ends_with("TrueDiv")) return x / y;
    return unknown(function);
  }

  std::unordered_map<std::string_view, double> values_;
};

}  // namespace armq::detail::pt2
