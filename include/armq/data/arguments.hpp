#pragma once

// Finds the array for each of a model's inputs in arguments such as `left=a.npy` or `set.npz:x`.

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/data/npz.hpp"
#include "armq/data/sample_folder.hpp"

namespace armq::detail::data {

/// [NAME=]PATH[:KEY]. What exists as a whole is a path, whatever its characters.
struct Argument {
  std::optional<std::string> name{};
  std::string path;
  std::optional<std::string> key{};

  static Argument parse(const std::string& text) {
    if (std::optional<Argument> found = existing(text)) return *found;
    for (std::size_t at = text.find('='); at != text.npos; at = text.find('=', at + 1)) {
      if (std::optional<Argument> found = existing(text.substr(at + 1))) {
        found->name = text.substr(0, at);
        return *found;
      }
    }
    return {.path = text};
  }

 private:
  static std::optional<Argument> existing(const std::string& text) {
    std::error_code ignored;
    if (std::filesystem::exists(text, ignored)) return Argument{.path = text};
    for (std::size_t at = text.find(':'); at != text.npos; at = text.find(':', at + 1))
      if (std::filesystem::is_regular_file(text.substr(0, at), ignored))
        return Argument{.path = text.substr(0, at), .key = text.substr(at + 1)};
    return std::nullopt;
  }
};

/// Nothing if the argument is no archive.
inline Result<std::optional<Npz>> archive_at(const Argument& argument, Inflate inflate) {
  std::error_code ignored;
  if (std::filesystem::is_directory(argument.path, ignored)) return std::optional<Npz>();
  ARMQ_LET(file, FileSource::open(argument.path));
  ARMQ_LET(start, start_of(*file, 4));
  if (is_archive(start) && !has_suffix(argument.path, ".bin")) {
    ARMQ_LET(archive, Npz::open(file, argument.path, inflate));
    return std::optional(std::move(archive));
  }
  if (!argument.key) return std::optional<Npz>();
  return Error(Errc::invalid, argument.path, ": is not an .npz file, so it has no array '",
               *argument.key, "'");
}

inline const std::string& short_name(const reading::DeclaredEnd& input) {
  return input.alias.empty() ? input.name : input.alias;
}

/// Whether an array has the shape of an input, of its samples, or of it without a batch of 1.
inline bool might_fit(const Shape& given, const reading::DeclaredEnd& input) {
  if (!input.shape || input.allows(given)) return true;
  if (given.empty()) return input.allows({1});
  Shape sample = given, batched = given;
  sample.erase(0);
  if (given.size() < max_rank) batched.insert(0, 1);
  return input.allows(sample) || input.allows(batched) ||
         (given.size() > 1 && input.allows(given.with(0, 1)));
}

/// Names count first, then the keys of archives, and then the order of the remaining arguments.
class InputFinder {
 public:
  /// `left_out` is a file that is no sample, even if it lies among them.
  InputFinder(std::vector<Wanted> wanted, Inflate inflate, std::filesystem::path left_out)
      : wanted_(std::move(wanted)),
        inflate_(inflate),
        left_out_(std::move(left_out)),
        found_{std::vector<StoredArray>(wanted_.size())} {
    for (const Wanted& input : wanted_) found_.names.push_back(short_name(input.declared));
  }

  Result<Inputs> find(const std::vector<std::string>& texts) && {
    std::vector<Opened> unnamed, in_order;
    for (const std::string& text : texts) {
      const Argument argument = Argument::parse(text);
      ARMQ_LET(archive, archive_at(argument, inflate_));
      found_.files.push_back(argument.path);
      if (!argument.name) {
        unnamed.push_back({argument, std::move(archive)});
        continue;
      }
      ARMQ_LET(input, input_named(*argument.name));
      ARMQ_TRY(give(input, {argument, std::move(archive)}));
    }
    for (Opened& opened : unnamed) {
      ARMQ_LET(is_used, give_by_keys(opened));
      if (!is_used) in_order.push_back(std::move(opened));
    }
    ARMQ_TRY(give_in_order(std::move(in_order)));
    return std::move(found_);
  }

 private:
  struct Opened {
    Argument argument;
    std::optional<Npz> archive;
  };

  bool has(std::size_t input) const { return found_.arrays[input].elements != nullptr; }

  std::string listed() const {
    std::string list;
    for (const Wanted& input : wanted_) {
      const reading::DeclaredEnd& end = input.declared;
      list += words(list.empty() ? "" : ", ", short_name(end), ": ", end.dtype,
                    input.shape ? concat(*input.shape) : end.spelled());
    }
    return list;
  }

  Result<std::size_t> input_named(const std::string& name) const {
    for (const auto field : {&reading::DeclaredEnd::name, &reading::DeclaredEnd::alias}) {
      for (std::size_t i = 0; i < wanted_.size() && !name.empty(); ++i) {
        if (wanted_[i].declared.*field != name) continue;
        if (has(i)) return Error(Errc::invalid, "the input '", name, "' is given twice");
        return i;
      }
    }
    return Error(Errc::invalid, "has no input '", name, "'", wanted_.empty() ? "" : ", only ",
                 listed());
  }

  /// The position of the array with an input's name, or the archive's size.
  std::size_t key_for(std::size_t input, const Npz& archive) const {
    const reading::DeclaredEnd& end = wanted_[input].declared;
    const std::size_t found = archive.find(end.name);
    return found < archive.size() || end.alias.empty() ? found : archive.find(end.alias);
  }

  Result<bool> give_by_keys(const Opened& opened) {
    bool is_used = false;
    for (std::size_t i = 0; opened.archive && !opened.argument.key && i < wanted_.size(); ++i) {
      if (has(i) || key_for(i, *opened.archive) == opened.archive->size()) continue;
      ARMQ_TRY(give(i, opened));
      is_used = true;
    }
    return is_used;
  }

  Status give_in_order(std::vector<Opened> rest) {
    std::vector<std::size_t> open;
    for (std::size_t i = 0; i < wanted_.size(); ++i)
      if (!has(i)) open.push_back(i);
    if (rest.size() == 1 && open.size() > 1 && rest[0].archive && !rest[0].argument.key) {
      // NumPy numbers the arrays that were saved without names.
      const Npz archive = *rest[0].archive;
      if (archive.size() != open.size() || archive.find("arr_0") == archive.size())
        return Error(Errc::invalid, archive.name(), ": has ", archive.listed(),
                     ", but the inputs are ", listed(), "; give each as NAME=", archive.name(),
                     ":KEY");
      rest.resize(open.size(), Opened(rest[0]));
      for (std::size_t i = 0; i < rest.size(); ++i) rest[i].argument.key = words("arr_", i);
    }
    if (rest.size() != open.size())
      return Error(Errc::invalid, "takes ", wanted_.size(),
                   wanted_.size() == 1 ? " input" : " inputs",
                   wanted_.empty() ? "" : words(" (", listed(), ")"), ", but got ",
                   wanted_.size() - open.size() + rest.size(),
                   open.size() == wanted_.size() || !rest.empty()
                       ? ""
                       : words("; '", wanted_[open[0]].declared.name, "' has none"));
    for (std::size_t i = 0; i < open.size(); ++i) ARMQ_TRY(give(open[i], rest[i]));
    return {};
  }

  Status give(std::size_t input, const Opened& opened) {
    ARMQ_LET(array, array_for(input, opened));
    found_.arrays[input] = std::move(array);
    return {};
  }

  Result<StoredArray> array_for(std::size_t input, const Opened& opened) {
    const auto& [argument, archive] = opened;
    if (archive) return argument.key ? archive->array(*argument.key) : choose(input, *archive);
    const std::filesystem::path path = argument.path;
    std::error_code ignored;
    if (!std::filesystem::is_directory(path, ignored))
      return open_sample(path, argument.path, wanted_[input]);
    ARMQ_LET(names, list_samples(path, left_out_));
    ARMQ_LET(folder, open_folder(path, names, wanted_[input]));
    for (const std::string& name : names) found_.files.push_back(path / name);
    if (folder.is_joined)
      found_.joined = argument.path;
    else if (found_.sample_names.empty())
      found_.sample_names = std::move(names);
    return std::move(folder.array);
  }

  /// The array of the input's name, or else the only one that could be meant.
  Result<StoredArray> choose(std::size_t input, const Npz& archive) const {
    if (archive.size() == 1) return archive.array(std::size_t{0});
    if (key_for(input, archive) < archive.size()) return archive.array(key_for(input, archive));
    const reading::DeclaredEnd& end = wanted_[input].declared;
    std::vector<std::size_t> fitting;
    for (std::size_t i = 0; i < archive.size() && fitting.size() < 2; ++i) {
      const Result<StoredArray> array = archive.array(i);
      // Names of classes and the like are no numbers, but damage must not decide the choice.
      if (!array && (array.error().code() != Errc::unsupported || !archive.can_read(i)))
        return array.error();
      if (array && might_fit(array->shape, end)) fitting.push_back(i);
    }
    if (fitting.size() == 1) return archive.array(fitting[0]);
    return Error(Errc::invalid, archive.name(), ": has ", archive.listed(), ", and ",
                 fitting.empty() ? "none" : "more than one", " has the shape of the input '",
                 end.name, "' ", end.spelled(), "; choose with ", archive.name(), ":KEY");
  }

  std::vector<Wanted> wanted_;
  Inflate inflate_;
  std::filesystem::path left_out_;
  Inputs found_;
};

/// `graph` is the model with its default sizes, if there are such.
inline Opener opener_of(const std::vector<reading::DeclaredEnd>& declared, const Graph* graph,
                        const std::vector<std::string>& arguments, const DataOptions& options) {
  std::vector<Wanted> wanted;
  const Values inputs = graph != nullptr ? graph->inputs() : Values();
  for (const reading::DeclaredEnd& end : declared) {
    Wanted& next = wanted.emplace_back(Wanted{end});
    if (graph == nullptr) continue;
    const ValueId input = inputs[wanted.size() - 1];
    next.shape = graph->shape(input);
    if (scale_of_input(*graph, input)) next.other_type = DType::float32;
    if (const auto codes = codes_of_input(*graph, input); codes && options.codes)
      next.other_type = codes->dtype == DType::int4 ? DType::int8 : codes->dtype;
  }
  return [=] {
    return InputFinder(wanted, options.inflate, Argument::parse(options.labels).path)
        .find(arguments);
  };
}

}  // namespace armq::detail::data
