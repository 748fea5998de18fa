#include "cli/command.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <cstdint>
#include <exception>
#include <new>
#include <ostream>
#include <sstream>
#include <string_view>
#include <utility>

#include "armq/analysis/terminal.hpp"

namespace armq::cli {
namespace {

using Subcommand = Result<Exit> (*)(const Options&, const Console&);

/// CLI11's own complaint spells out the largest double.
std::string check_size(const std::string& text) {
  return CLI::NonNegativeNumber(text).empty() ? "" : text + " is not a finite number of 0 or more";
}

/// NAME=1,3,96,160. The name may have any character.
InputShape parse_shape(const std::string& text) {
  const auto mistake = [&] {
    return CLI::ValidationError(
        "--shape", words("'", text, "' is not NAME=1,3,96,160, with at most ", max_rank,
                         " extents from 0 to ", INT32_MAX));
  };
  const std::size_t equals = text.rfind('=');
  if (equals == std::string::npos) throw mistake();
  InputShape given{text.substr(0, equals), {}};
  if (equals + 1 == text.size()) return given;
  std::istringstream items(text.substr(equals + 1) + ',');
  for (std::string item; std::getline(items, item, ',');) {
    std::int32_t extent = -1;
    const char* end = item.data() + item.size();
    if (std::from_chars(item.data(), end, extent).ptr != end || extent < 0 ||
        given.shape.size() == max_rank)
      throw mistake();
    given.shape.push_back(extent);
  }
  return given;
}

/// 0.9, 90 or 90%.
double parse_share(const std::string& text) {
  const std::string digits = text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0));
  const auto number_of = [](const std::string& spelled) {
    double number = -1;
    const char* end = spelled.data() + spelled.size();
    return std::from_chars(spelled.data(), end, number).ptr == end ? number : -1;
  };
  // A division would round twice, and then 90.1% is more than 901 of 1,000.
  const double share = number_of(digits + (digits != text || number_of(digits) > 1 ? "e-2" : ""));
  if (share >= 0 && share <= 1) return share;
  throw CLI::ValidationError("--at-least", words("'", text, "' is not a share such as 0.9 or 90%"));
}

class CommandLine {
 public:
  CommandLine() {
    app_.footer("MODEL is a .pt2, .tflite, .onnx or .tosa file.\n"
                "Exit status: 0 done; 1 a check found something, or a goal is missed; 2 bad input "
                "or usage.");
    app_.set_version_flag("--version", words("armq ", ARMQ_VERSION), "Print the version and exit");
    app_.require_subcommand(0, 1);
    add_run(with_model("run", "Run a model on a sample or a data set", run));
    add_eval(with_model("eval", "Measure accuracy, or agreement with another model", eval));
    add_lower(with_model("lower", "Write a model as TOSA 1.0", lower));
    add_inspect(with_model("inspect", "Show a model's ends, kernels, work and memory", inspect));
    add_check(with_model("check", "Say which layers a target refuses, and why", check));
    add_bench(with_model("bench", "Time whole runs on random input", bench));
    add_diff(with_model("diff", "Find where two results part, layer by layer", diff));
    add_emit(with_model("emit", "Write a model as C or C++ for firmware", emit));
    add_quantize(with_any_model("quantize", "Choose scales for a float model", quantize));
    add("isas", "List the instruction sets that this machine runs, the fastest last", isas);
  }

  Result<Exit> execute(std::vector<std::string> arguments, const Console& console) {
    std::ranges::reverse(arguments);
    try {
      app_.parse(arguments);
    } catch (const CLI::Success& request) {
      app_.exit(request, console.out, console.err);
      return Exit::done;
    } catch (const CLI::ParseError& mistake) {
      const auto given = app_.get_subcommands();
      return Error(Errc::invalid, mistake.what(), "; see `armq ",
                   given.empty() ? "" : given[0]->get_name() + " ", "--help`");
    }
    if (chosen_ == nullptr) return Error(Errc::invalid, "no subcommand given; see `armq --help`");
    try {
      return chosen_(options_, console);
    } catch (const std::bad_alloc&) {
      return Error(Errc::limit, options_.model, ": out of memory");
    } catch (const std::exception& failure) {  // Such as a thread that cannot start.
      return Error(Errc::limit, options_.model, ": ", failure.what());
    }
  }

 private:
  CLI::App& add(const std::string& name, const std::string& summary, Subcommand subcommand) {
    return *app_.add_subcommand(name, summary)->callback([=, this] { chosen_ = subcommand; });
  }

  CLI::App& with_any_model(const std::string& name, const std::string& summary,
                           Subcommand subcommand) {
    CLI::App& app = add(name, summary, subcommand);
    app.add_option("MODEL", options_.model, "A .pt2, .tflite, .onnx or .tosa file")
        ->required()
        ->type_name("");
    app.add_option("--signature", options_.load.signature,
                   "Which of a .tflite file's signatures to read")
        ->type_name("NAME");
    return app;
  }

  CLI::App& with_model(const std::string& name, const std::string& summary, Subcommand subcommand) {
    CLI::App& app = with_any_model(name, summary, subcommand);
    app.add_option("--quantization", options_.quantization,
                   "Quantize a float model with this file of `armq quantize`")
        ->type_name("FILE");
    app.add_flag("--fuse-rescales", options_.fuse_rescales,
                 "Keep chains of element-wise operators in int32; this changes results");
    app.add_option("--print-after", options_.print_after,
                   "Print the graph on stderr after this pass, or after `all`")
        ->type_name("PASS")
        ->allow_extra_args(false);
    return app;
  }

  template <class Number>
  static CLI::Option* add_number(CLI::App& app, const std::string& name, Number& number,
                                 const std::string& help, Number least, Number most) {
    return app.add_option(name, number, help)
        ->type_name("N")
        ->capture_default_str()
        ->check(CLI::Range(least, most).description(""));
  }

  void add_sizes(CLI::App& app) {
    add_number<Index>(app, "--batch", options_.load.batch, "The size of a dynamic batch", 1,
                      INT32_MAX);
    const auto add_shapes = [this](const std::vector<std::string>& texts) {
      for (const std::string& text : texts) options_.load.shapes.push_back(parse_shape(text));
    };
    app.add_option_function<std::vector<std::string>>(
           "--shape", add_shapes, "The shape of an input with dynamic axes, such as x=1,3,96,160")
        ->type_name("NAME=N,...")
        ->allow_extra_args(false);
  }

  CLI::Option* add_target(CLI::App& app) {
    return app
        .add_option("--target", options_.target, "tosa, tosa-int, tosa-fp, u55, u65, u85 or vgf")
        ->type_name("NAME")
        ->capture_default_str();
  }

  void add_planning(CLI::App& app) {
    app.add_option("--isa", options_.isa, "The instruction set; by default the fastest here")
        ->type_name("NAME");
    add_number<Index>(app, "--threads", options_.plan.threads,
                      "Threads for many samples, or for large layers", 1, detail::max_threads);
    add_limits(app);
  }

  void add_limits(CLI::App& app) {
    PlanOptions& plan = options_.plan;
    constexpr std::int64_t most = std::int64_t{1} << 60;
    add_number<std::int64_t>(app, "--max-arena", plan.max_arena_bytes,
                             "The limit on a run's memory, such as 4GiB", 1, most)
        ->transform(CLI::AsSizeValue(true).description(""))
        ->type_name("BYTES")
        ->default_str("")
        ->group("Limits");
    add_number<std::int64_t>(app, "--max-trips", plan.max_loop_trips,
                             "The limit on the trips of all loops in a run", 0, most)
        ->group("Limits");
    add_number<std::int64_t>(app, "--max-work", plan.max_work,
                             "The limit on the work of those loops, in about nanoseconds", 1, most)
        ->default_str("")
        ->group("Limits");
  }

  void add_memory(CLI::App& app) {
    app.add_flag("--save-memory", options_.plan.save_memory,
                 "Have firmware run chains of layers a few rows at a time, in a smaller arena");
    app.add_flag("--input-rows", options_.plan.input_rows,
                 "The same, and have it ask a function of yours for each row of the first input");
    add_number<Index>(app, "--overhead", options_.plan.overhead_percent,
                      "The most that those two may add to the instructions", 0, 1'000'000)
        ->type_name("PERCENT");
  }

  void add_inputs(CLI::App& app) {
    app.add_option("INPUT", options_.inputs,
                   "A .npy or .npz file or a folder for each input, in order or as NAME=PATH")
        ->type_name("");
    add_codes(app);
  }

  CLI::Option* add_codes(CLI::App& app) {
    return app.add_flag(
        "--codes", options_.codes,
        "Take uint8, int16 and uint16 arrays for float inputs as already quantized");
  }

  void add_run(CLI::App& app) {
    add_inputs(app);
    app.add_option("-o,--out", options_.out, "The folder for output_0.npy, output_1.npy, ...")
        ->required()
        ->type_name("DIR");
    app.add_flag("--layers", options_.layers, "Also write every intermediate tensor");
    app.add_flag("--dequantize", options_.dequantize, "Write quantized outputs as float32");
    app.add_flag("--keep-state", options_.keep_state, "Keep variables from sample to sample");
    add_planning(app);
  }

  void add_eval(CLI::App& app) {
    EvalFlags& flags = options_.eval;
    add_inputs(app);
    CLI::Option* const labels =
        app.add_option("--labels", flags.labels, "A .npy or .npz file, text or CSV")
            ->type_name("FILE");
    app.add_option("--label-column", flags.label_column,
                   "Their column's heading, or its number from 1")
        ->type_name("NAME")
        ->needs(labels);
    add_number(app, "--label-offset", flags.label_offset,
               "Add this to each label, such as -1 if they count from 1", INT32_MIN, INT32_MAX)
        ->needs(labels);
    app.add_option("--classes", flags.classes, "The names of the classes, one a line")
        ->type_name("FILE");
    app.add_option("--output", flags.output, "The output with the scores; by default the first")
        ->type_name("NAME");
    app.add_option("--against", options_.against, "Another model to run on the same data")
        ->type_name("MODEL");
    app.add_option_function<std::string>(
           "--at-least",
           [this](const std::string& text) { options_.eval.at_least = parse_share(text); },
           "Exit with 1 below this top-1 accuracy, or without labels this agreement: 0.9 or 90%")
        ->type_name("SHARE");
    app.add_flag("--json", options_.json, "Print JSON");
    app.add_option("--html", options_.html, "Also write a page with the confusion matrix")
        ->type_name("FILE");
    add_planning(app);
  }

  void add_lower(CLI::App& app) {
    app.add_option("-o,--out", options_.out, "The .tosa file, or with --split a folder")
        ->required()
        ->type_name("PATH");
    add_target(app);
    app.add_flag("--split", options_.split,
                 "Leave to the CPU what the target refuses, and write a file for each other part");
    add_sizes(app);
  }

  void add_inspect(CLI::App& app) {
    app.add_flag("--json", options_.json, "Print JSON");
    app.add_option("--html", options_.html, "Also write a page with plots")->type_name("FILE");
    add_sizes(app);
    add_memory(app);
    add_planning(app);
  }

  void add_check(CLI::App& app) {
    app.add_flag("--json", options_.json, "Print JSON");
    add_target(app);
    add_sizes(app);
  }

  void add_bench(CLI::App& app) {
    add_number(app, "--seconds", options_.seconds, "How long to measure", 0.0, 86400.0);
    app.add_flag("--layers", options_.layers, "Also time each layer, beside the peak rate");
    app.add_flag("--json", options_.json, "Print JSON");
    add_sizes(app);
    add_planning(app);
  }

  void add_diff(CLI::App& app) {
    app.footer("`armq diff EXPECTED.npy ACTUAL.npy` compares two arrays.");
    add_inputs(app);
    app.add_option(
           "--against", options_.against,
           "Another model of the network, or tensors from a device: a folder or a .npy file")
        ->type_name("PATH");
    app.add_option_function<double>(
           "--tolerance", [this](double steps) { options_.tolerance = steps; },
           "The largest error that is no fault: in steps, or for floats in real units")
        ->type_name("N")
        ->check(check_size);
    app.add_flag("--keep-state", options_.keep_state, "Keep variables from sample to sample");
    app.add_flag("--json", options_.json, "Print JSON");
    app.add_option("--html", options_.html, "Also write a page with plots")->type_name("FILE");
    app.add_option("--scale", options_.scale, "The size of a step")
        ->type_name("N")
        ->check(check_size)
        ->group("Arrays");
    add_number(app, "--zero-point", options_.zero_point, "The code of 0", INT32_MIN, INT32_MAX)
        ->group("Arrays");
    app.add_option("--layout", options_.layout, "Such as NCHW or NDHWC; by default a guess")
        ->type_name("AXES")
        ->group("Arrays");
    add_planning(app);
  }

  void add_quantize(CLI::App& app) {
    app.add_option("INPUT", options_.inputs, "Calibration samples, in any form that `run` takes")
        ->type_name("");
    app.add_option("-o,--out", options_.out, "The .json file for --quantization")
        ->required()
        ->type_name("FILE");
    app.add_option("--precision", options_.precision, "int8, a16w8, or mixed with a goal")
        ->type_name("NAME")
        ->capture_default_str()
        ->check(CLI::IsMember({"int8", "a16w8", "mixed"}).description(""));
    app.add_option_function<double>(
           "--sqnr", [this](double goal) { options_.sqnr = goal; }, "The least SQNR of the outputs")
        ->type_name("DB")
        ->check(check_size)
        ->group("Goals");
    app.add_option_function<std::int64_t>(
           "--arena", [this](std::int64_t goal) { options_.arena = goal; },
           "The most memory for the firmware's arena, such as 64KiB")
        ->transform(CLI::AsSizeValue(true).description(""))
        ->type_name("BYTES")
        ->group("Goals");
    add_target(app)
        ->description("Keep to forms that this target takes, and name what it refuses")
        ->default_str("")
        ->each([this](const std::string&) { options_.split = true; });
    app.add_option("--isa", options_.isa,
                   "For the arena and the instructions: helium, the default, or portable")
        ->type_name("NAME");
    app.add_flag("--json", options_.json, "Print JSON");
    app.add_option("--html", options_.html, "Also write a page with each tensor's histogram")
        ->type_name("FILE");
    add_number<Index>(app, "--threads", options_.plan.threads, "Threads, which change no result", 1,
                      detail::max_threads);
    add_limits(app);
  }

  void add_emit(CLI::App& app) {
    app.add_option("-o,--out", options_.out,
                   "NAME.h for C, with NAME.cpp beside it; or NAME.hpp for C++")
        ->required()
        ->type_name("FILE");
    app.add_option("--isa", options_.isa, "portable, the default, or helium")->type_name("NAME");
    app.add_option("--name", options_.name,
                   "The model's prefix or namespace; by default the file's name")
        ->type_name("NAME");
    app.add_flag("--copy-headers", options_.copy_headers,
                 "Put what it needs of armq's headers beside it, as armq_firmware.hpp");
    app.add_option("--section", options_.section, "The linker section of the weights")
        ->type_name("NAME");
    CLI::Option* const self_test =
        app.add_option("--self-test", options_.inputs,
                       "Add a function that runs this input, and compares with the host; repeat it "
                       "for each input")
            ->type_name("INPUT.npy")
            ->allow_extra_args(false);
    add_codes(app)->needs(self_test);
    app.add_flag("--layer-hook", options_.layer_hook,
                 "Add a run that calls a function of yours after each layer");
    CLI::Option* const target =
        add_target(app)
            ->description("Call a function of yours for the parts of `lower --split --target NAME`")
            ->default_str("")
            ->each([this](const std::string&) { options_.split = true; });
    add_number<Index>(app, "--part-scratch", options_.plan.part_scratch_bytes,
                      "Room in the arena for that function, such as 64KiB", 0, INT32_MAX)
        ->transform(CLI::AsSizeValue(true).description(""))
        ->type_name("BYTES")
        ->needs(target);
    add_memory(app);
    add_sizes(app);
    add_limits(app);
  }

  CLI::App app_{"Lowers quantized networks to TOSA, and runs them.", "armq"};
  Options options_;
  Subcommand chosen_ = nullptr;
};

/// The flags for the limits that a message speaks of, each with the value that it says is needed.
std::string flags_to_raise(std::string_view message) {
  struct Limit {
    std::string_view name, after_need, flag;
  };
  constexpr Limit limits[] = {{"the arena limit", " bytes, but the arena limit", "--max-arena"},
                              {"the trip limit", ", but the trip limit", "--max-trips"},
                              {"the work limit", ", but the work limit", "--max-work"}};
  std::string flags;
  for (const auto& [name, after_need, flag] : limits) {
    if (message.find(name) == message.npos) continue;
    flags += words(' ', flag);
    if (const std::size_t end = message.rfind(after_need); end != message.npos) {
      const std::string_view before = message.substr(0, end);
      flags += words(' ', before.substr(before.find_last_not_of("0123456789") + 1));
    }
  }
  return flags;
}

/// The library names its limits and options; only the command knows their flags.
std::string remedy(const Error& error) {
  if (const std::string flags = flags_to_raise(error.message());
      error.code() == Errc::limit && !flags.empty())
    return "; raise it with" + flags;
  if (error.message().ends_with("take them as codes")) return " with --codes";
  if (error.message().ends_with("add -1 to them")) return " with --label-offset -1";
  if (error.message().ends_with("choose the column")) return " with --label-column";
  if (error.message().ends_with("give their order")) return " with --classes FILE";
  if (error.message().ends_with("choose another output")) return " with --output";
  if (error.message().ends_with("split the model")) return " with --split";
  if (error.message().ends_with("give its shape")) return " with --shape NAME=N,N,...";
  if (error.message().ends_with("of a standard header")) return "; give another --name";
  return {};
}

}  // namespace

Exit execute(std::vector<std::string> arguments, const Console& console) {
  const Result<Exit> exit = CommandLine().execute(std::move(arguments), console);
  if (exit && console.out.flush()) return *exit;
  const Error error = exit ? Error(Errc::io, "cannot write the standard output") : exit.error();
  console.err << "armq: " << detail::printable_line(error.message()) << remedy(error) << '\n';
  return Exit::refused;
}

}  // namespace armq::cli
