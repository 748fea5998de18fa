#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "armq/core/result.hpp"
#include "armq/core/strings.hpp"
#include "armq/formats/options.hpp"
#include "armq/planner/options.hpp"

namespace armq::cli {

using detail::fixed, detail::grouped, detail::words;

struct EvalFlags {
  std::string labels, classes, label_column, output;
  std::int32_t label_offset = 0;
  std::optional<double> at_least;  ///< A fraction.
};

/// All that a command line can say. Each subcommand reads its own part.
struct Options {
  std::string model;
  std::vector<std::string> inputs;
  std::string out;
  std::string isa;  ///< Empty: the best one here.
  std::string target = "tosa";
  std::vector<std::string> print_after;
  LoadOptions load;
  double seconds = 1;
  bool fuse_rescales = false;
  bool codes = false;
  bool dequantize = false;
  bool keep_state = false;
  bool layers = false;
  bool json = false;
  bool split = false;  ///< For `emit` and `quantize`, whether there is a `--target`.
  PlanOptions plan;
  std::string name;  ///< Of an emitted model's namespace. Empty: that of its file.
  std::string section;
  bool copy_headers = false;
  bool layer_hook = false;

  std::string quantization;  ///< The file of a scheme to apply to the model.

  // Of `quantize`.
  std::string precision = "int8";
  std::optional<double> sqnr;
  std::optional<std::int64_t> arena;

  EvalFlags eval;

  // Of `diff`.
  std::string against, html, layout;
  std::optional<double> tolerance;
  double scale = 0;
  std::int32_t zero_point = 0;
};

struct Console {
  std::ostream& out;
  std::ostream& err;
  bool err_is_terminal = false;
  bool out_has_colour = false;
};

enum class Exit : int { done = 0, found = 1, refused = 2 };

// The subcommands, each in the file of its name.
Result<Exit> run(const Options& options, const Console& console);
Result<Exit> eval(const Options& options, const Console& console);
Result<Exit> lower(const Options& options, const Console& console);
Result<Exit> inspect(const Options& options, const Console& console);
Result<Exit> check(const Options& options, const Console& console);
Result<Exit> bench(const Options& options, const Console& console);
Result<Exit> diff(const Options& options, const Console& console);
Result<Exit> emit(const Options& options, const Console& console);
Result<Exit> quantize(const Options& options, const Console& console);
Result<Exit> isas(const Options& options, const Console& console);

/// The whole command. `arguments` are those after the program's name.
Exit execute(std::vector<std::string> arguments, const Console& console);

}  // namespace armq::cli
