#include <cmath>
#include <map>
#include <ostream>
#include <random>
#include <utility>
#include <vector>

#include "armq/analysis/json.hpp"
#include "armq/analysis/names.hpp"
#include "armq/analysis/terminal.hpp"
#include "armq/passes/kit/ranges.hpp"
#include "armq/runtime/thread_pool.hpp"
#include "cli/planning.hpp"
#include "cli/session.hpp"
#include "cli/timing.hpp"

namespace armq::cli {
namespace {

struct Span {
  float low = -1, high = 1;
};

/// For each input that is quantized inside the model, the floats that reach all its codes.
std::vector<Span> float_spans(const Graph& source) {
  std::vector<Span> spans;
  for (const ValueId input : source.inputs()) {
    Span& span = spans.emplace_back();
    if (const std::optional<attr::Codes> codes = codes_of_input(source, input)) {
      const Quantization& range = codes->quantization;
      span = {dequantize(range.min, range), dequantize(range.max, range)};
    }
  }
  return spans;
}

/// `integers` bounds those that are not codes, as far as their type allows.
void fill_inputs(const Plan& plan, Arena& arena, const std::vector<Span>& spans,
                 kit::Range integers) {
  std::mt19937_64 random;  // NOLINT(cert-msc51-cpp): every measurement gets the same input.
  for (std::size_t i = 0; i < spans.size(); ++i) {
    const Plan::Port& port = plan.inputs()[i];
    const DType dtype = port.type.dtype;
    std::uniform_real_distribution<float> share;
    const kit::Range all = kit::Range::of(dtype);
    const auto [least, most] = port.type.quantization ? all : integers.clamped(all);
    std::uniform_int_distribution<std::int64_t> codes(least, most);
    detail::with_storage(dtype, [&]<class T>(T) {
      for (T& element : port.view<T>(arena)) {
        if constexpr (std::is_floating_point_v<T>)
          element = std::lerp(spans[i].low, spans[i].high, share(random));
        else
          element = static_cast<T>(codes(random));
      }
    });
  }
}

/// Integers may be indices or divisors, so they come from the widest range that the model runs on.
Status draw_inputs(const Plan& plan, Arena& arena, const std::vector<Span>& spans) {
  constexpr kit::Range ranges[] = {
      {INT64_MIN, INT64_MAX}, {0, 16383}, {0, 999}, {1, 99}, {1, 9}, {0, 1}, {1, 1}, {0, 0}};
  Status outcome;
  for (const kit::Range& integers : ranges) {
    ARMQ_TRY(plan.reset(arena));
    fill_inputs(plan, arena, spans, integers);
    outcome = plan.run(arena);
    if (outcome || outcome.error().code() == Errc::limit) break;
  }
  return outcome;
}

struct LayerTime {
  const Plan::Step& step;
  double microseconds;
  double rate;  ///< Multiply-adds in a microsecond.
  double peak;  ///< The same of all the step's threads, at best.
};

Result<std::vector<LayerTime>> time_layers(const Plan& plan, Arena& arena, Executor& executor,
                                           double seconds) {
  ARMQ_LET(times, time_steps(plan, arena, executor, seconds));
  std::map<DType, double> peaks;
  std::vector<LayerTime> layers;
  for (const Plan::Step& step : plan.steps()) {
    const auto [time, turns] = times[layers.size()];
    if (step.macs != 0 && !peaks.contains(step.input_type))
      peaks[step.input_type] = peak_rate(plan.isa(), step.input_type);
    const double macs = static_cast<double>(step.macs) * static_cast<double>(turns);
    const double peak = step.macs == 0 ? 0 : peaks[step.input_type];
    layers.push_back(
        {step, time, time > 0 ? macs / time : 0, peak * static_cast<double>(step.threads)});
  }
  return layers;
}

detail::JsonValue times_json(const std::vector<LayerTime>& layers) {
  using detail::JsonValue;
  JsonValue items = JsonValue::array();
  for (const auto& [step, microseconds, rate, peak] : layers)
    items.push_back({{"name", step.layer},
                     {"kernel", step.kernel},
                     {"threads", step.threads},
                     {"median_us", microseconds},
                     {"macs", step.macs},
                     {"macs_per_second", rate * 1e6},
                     {"share_of_peak", peak > 0 ? JsonValue(rate / peak) : JsonValue()}});
  return items;
}

void print_layers(const std::vector<LayerTime>& layers, std::ostream& out) {
  double total = 0;
  for (const LayerTime& layer : layers) total += layer.microseconds;
  const auto labels =
      detail::LayerLabels::of(layers, [](const LayerTime& layer) { return layer.step.layer; });
  detail::TextTable table(
      {">#", "Layer", "Kernel", "Result", ">us", ">Of run", ">GMAC/s", ">Of peak", ""});
  bool saves_products = false, is_mistimed = false;
  for (std::size_t row = 0; const auto& [step, microseconds, rate, peak] : layers) {
    const Type& result = step.result.type;
    const double percent = peak > 0 ? std::round(100 * rate / peak) : 0;
    const bool is_winograd = step.kernel.find("winograd") != std::string_view::npos;
    (is_winograd ? saves_products : is_mistimed) |= percent > 100;
    table.add({words(row), labels.cell(row), words(step.kernel),
               step.value == ValueId::none ? "" : words(result.dtype, result.shape),
               fixed(microseconds, 2), fixed(total > 0 ? 100 * microseconds / total : 0, 1) + '%',
               rate > 0 ? fixed(rate / 1e3, 1) : "", peak > 0 ? fixed(percent, 0) + '%' : "",
               percent <= 100 ? ""
               : is_winograd  ? "*"
                              : "**"});
    ++row;
  }
  out << table.text();
  if (saves_products)
    out << "*  Above 100%, as the multiply-adds are counted for the direct algorithm, and "
           "Winograd's "
           "needs fewer.\n";
  if (is_mistimed)
    out << "** Above 100%, as the kernel skips products with padding or zeros, or the processor "
           "was "
           "slower while the peak was timed.\n";
  out << '\n';
}

}  // namespace

Result<Exit> bench(const Options& options, const Console& console) {
  Session session(options, console);
  ARMQ_LET(isa, find_machine_isa(options.isa));
  ARMQ_LET(model, session.load());
  const std::vector<Span> spans = float_spans(model.graph);
  ARMQ_TRY(session.lower(model));
  session.show_planning(model);
  PlanOptions planning = for_drawn_inputs(model.graph, options.plan);
  planning.keep_inputs = true;
  ARMQ_LET(plan, model.named(plan_model(std::move(model.graph), isa, planning)));

  Arena arena = plan.arena();
  ARMQ_TRY(model.named(draw_inputs(plan, arena, spans)));
  ThreadPool pool(planning.threads);
  const double seconds = options.layers ? options.seconds / 2 : options.seconds;
  ARMQ_LET(whole, model.named(time_runs(plan, arena, pool, seconds)));
  detail::JsonValue facts{{"median_us", whole.median},
                          {"min_us", whole.least},
                          {"runs", whole.runs},
                          {"isa", name_of(isa)},
                          {"threads", planning.threads}};
  if (options.layers) {
    ARMQ_LET(layers, model.named(time_layers(plan, arena, pool, seconds)));
    facts["layers"] = times_json(layers);
    if (!options.json) print_layers(layers, console.out);
  }

  if (options.json)
    console.out << detail::json_text(facts) << '\n';
  else
    console.out << fixed(whole.median, 2) << " us, the median of " << grouped(whole.runs)
                << " runs (least " << fixed(whole.least, 2) << " us), on " << name_of(isa)
                << " with " << planning.threads
                << (planning.threads == 1 ? " thread\n" : " threads\n");
  return session.finish();
}

}  // namespace armq::cli
