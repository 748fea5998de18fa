#pragma once

// Exporters give layers names of hundreds of characters, most of which they all share.

#include <algorithm>
#include <cstddef>
#include <map>
#include <numeric>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "armq/core/strings.hpp"

namespace armq::detail {

class NameShortener {
 public:
  static constexpr std::size_t widest = 44;

  explicit NameShortener(const std::vector<std::string>& names) {
    for (const std::string& name : names) stems_[name] = name;
    if (std::ranges::all_of(names, fits)) return;
    drop_fused_names();
    while (drop_shared_folder()) continue;
    for (const auto& [name, stem] : stems_)
      for (const std::string_view part : parts_of(stem)) ++uses_[bare(part)];
  }

  /// Unlike names stay unlike. Call it for the names in their order.
  const std::string& operator()(std::string_view name) {
    const auto [known, is_new] = made_.try_emplace(name);
    if (!is_new) return known->second;
    std::string& brief = known->second = telling_part(stems_.at(name));
    // A name that is shown whole keeps its own form.
    const auto is_free = [&](const std::string& form) {
      return form == name || (!stems_.contains(form) && taken_.insert(form).second);
    };
    for (const std::string plain = brief; !is_free(brief);)
      brief = words(plain, " (", ++repeats_[plain] + 1, ')');
    return brief;
  }

 private:
  static bool fits(std::string_view name) { return name.size() <= widest; }
  static std::string_view bare(std::string_view part) {
    return part.substr(0, part.find_last_not_of("/;.") + 1);
  }

  /// TensorFlow joins the names of all that it has fused, the last operator first.
  void drop_fused_names() {
    const auto first = [](std::string_view name) { return name.substr(0, name.find(';')); };
    std::map<std::string_view, int> counts;
    for (const auto& [name, stem] : stems_) ++counts[first(name)];
    for (auto& [name, stem] : stems_)
      if (counts[first(name)] == 1 && !first(name).empty()) stem = first(name);
  }

  /// The one that most names start with, such as the model's own name.
  bool drop_shared_folder() {
    constexpr int deepest = 16;
    const auto folder = [](std::string_view stem) { return stem.substr(0, stem.find('/') + 1); };
    std::map<std::string_view, std::size_t> counts;
    std::size_t all = 0;
    for (const auto& [name, stem] : stems_)
      if (!folder(stem).empty() && folder(stem) != stem) {
        ++counts[folder(stem)];
        ++all;
      }
    const auto most = std::ranges::find_if(
        counts, [&](const auto& count) { return count.second > 1 && 4 * count.second >= 3 * all; });
    if (most == counts.end() || ++dropped_ > deepest) return false;
    for (auto& [name, stem] : stems_)
      if (folder(stem) == most->first && stem != most->first)
        stem.remove_prefix(most->first.size());
    return true;
  }

  /// Each with the mark that ends it. A number stays with the part before it, as in `layers.3.`.
  static std::vector<std::string_view> parts_of(std::string_view stem) {
    const bool has_folders = stem.find('/') != std::string_view::npos;
    std::vector<std::string_view> parts;
    for (std::size_t first = 0, end = 1; end <= stem.size(); ++end) {
      const char mark = stem[end - 1];
      if (end == stem.size() || mark == '/' || mark == ';' ||
          (mark == '.' && !has_folders && !is_ascii_digit(stem[end]))) {
        parts.push_back(stem.substr(first, end - first));
        first = end;
      }
    }
    return parts;
  }

  /// The parts that fewest other names have, as many as fit.
  std::string telling_part(std::string_view stem) const {
    constexpr std::string_view gap = "...";
    if (fits(stem)) return std::string(stem);
    const std::vector<std::string_view> parts = parts_of(stem);
    std::vector<std::size_t> order(parts.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t i) { return uses_.at(bare(parts[i])); });
    if (!fits(parts[order[0]])) return words(abridged(bare(parts[order[0]]), widest - gap.size()));
    const auto joined = [&](const std::set<std::size_t>& chosen) {
      std::string text;
      for (std::size_t next = 0; const std::size_t i : chosen) {
        text.append(i == next ? "" : gap)
            .append(chosen.contains(i + 1) ? parts[i] : bare(parts[i]));
        next = i + 1;
      }
      return text.append(chosen.contains(parts.size() - 1) ? "" : gap);
    };
    std::set<std::size_t> chosen;
    std::set<std::string_view> said;
    for (const std::size_t i : order) {
      if (!said.insert(bare(parts[i])).second) continue;
      chosen.insert(i);
      if (chosen.size() > 1 && !fits(joined(chosen))) chosen.erase(i);
    }
    return joined(chosen);
  }

  std::map<std::string_view, std::string_view> stems_;
  std::map<std::string_view, int> uses_;
  std::map<std::string_view, std::string> made_;
  std::map<std::string, int> repeats_;
  std::set<std::string> taken_;
  int dropped_ = 0;
};

/// Each name as its telling part. They stay as they are if none is long.
inline std::vector<std::string> short_names(const std::vector<std::string>& names) {
  NameShortener shorten(names);
  std::vector<std::string> brief;
  brief.reserve(names.size());
  for (const std::string& name : names) brief.push_back(shorten(name));
  return brief;
}

/// The first columns of a table whose rows are layers, or steps of layers.
class LayerLabels {
 public:
  explicit LayerLabels(std::vector<std::string> names)
      : whole_(std::move(names)), short_(short_names(whole_)) {}

  /// `name_of` gives each row's.
  template <class Rows, class Name>
  static LayerLabels of(const Rows& rows, const Name& name_of) {
    std::vector<std::string> names;
    names.reserve(rows.size());
    for (const auto& row : rows) names.emplace_back(name_of(row));
    return LayerLabels(std::move(names));
  }

  const std::string& whole(std::size_t row) const { return whole_[row]; }
  const std::string& operator[](std::size_t row) const { return short_[row]; }

  /// Whether a row is a further step of the layer in the row `above` it.
  bool continues(std::size_t row, std::size_t above) const {
    return above < row && !whole_[row].empty() && whole_[row] == whole_[above];
  }
  bool continues(std::size_t row) const { return continues(row, row - 1); }

  /// A layer is named in the first of its rows.
  std::string cell(std::size_t row, std::size_t above) const {
    return continues(row, above) ? "  +" : short_[row];
  }
  std::string cell(std::size_t row) const { return cell(row, row - 1); }

 private:
  std::vector<std::string> whole_, short_;
};

}  // namespace armq::detail
