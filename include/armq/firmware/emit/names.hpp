#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>

#include "armq/core/result.hpp"
#include "armq/core/strings.hpp"
#include "armq/firmware/emit/standard_names.hpp"

namespace armq {
namespace detail::firmware {

constexpr bool is_listed(std::string_view list, std::string_view name) {
  for (std::size_t at = list.find(name); at != list.npos; at = list.find(name, at + 1))
    if (list[at - 1] == ' ' && list[at + name.size()] == ' ') return true;
  return false;
}

/// Whether `name::Model` can be written in a program that includes any standard header.
inline bool is_free_name(std::string_view name) {
  return !name.empty() && is_ascii_letter(name[0]) &&
         std::ranges::all_of(name, is_word_character) && !name.starts_with("ARMQ_") &&
         !is_listed(standard_keywords_types_and_macros, name);
}

/// A class may share its name with a function or a variable, and a namespace may not.
inline bool needs_a_class(std::string_view name) {
  return is_listed(standard_functions_and_variables, name);
}

/// A compiler hands the name to its assembler as it is.
inline Status check_section_name(std::string_view name) {
  const auto is_plain = [](char c) { return is_word_character(c) || c == '.'; };
  if (std::ranges::all_of(name, is_plain)) return {};
  return Error(Errc::invalid, "'", name, "' cannot name a section: it takes letters, digits, ",
               "underscores and dots");
}

}  // namespace detail::firmware

/// Fails unless a model can have this name in any program.
inline Status check_model_name(std::string_view name) {
  if (!detail::firmware::is_free_name(name))
    return Error(Errc::invalid, "'", name, "' cannot name the model: it takes a C++ ",
                 "identifier that is no keyword, and no type or macro of a standard header");
  return {};
}

/// The name for the model of a header, from the header's own without its extension.
inline std::string model_name_for(std::string stem) {
  std::ranges::replace_if(stem, std::not_fn(detail::is_word_character), '_');
  return detail::firmware::is_free_name(stem) ? stem : "model_" + stem;
}

}  // namespace armq
