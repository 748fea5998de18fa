// armq._core, which armq/_core.pyi describes. The package's own files make it pleasant to use.

#include "armq/analysis/split_files.hpp"
#include "armq/analysis/verdict_report.hpp"
#include "armq/formats/file.hpp"
#include "armq/formats/loader.hpp"
#include "cli/model.hpp"
#include "cli/quantization.hpp"
#include "python/stand_in.hpp"
#include "python/values.hpp"

namespace armq::python {
namespace {

using detail::reading::Findings;

nb::tuple end_of(const Plan::Port& port, const Quantization& codes) {
  const DType dtype = port.type.dtype;
  const DType stored = dtype == DType::int48  ? DType::int64
                       : dtype == DType::int4 ? DType::int8
                                              : dtype;
  const bool is_known = codes && !codes.by_channel();
  return nb::make_tuple(text(port.name), tuple_of(port.type.shape), text(name_of(stored)),
                        is_known ? nb::cast(codes.scale) : nb::none(),
                        is_known ? nb::cast(codes.zero_point) : nb::none());
}

nb::list inputs_of(const Compiled& model) {
  nb::list ends;
  for (const ValueId input : model.lowered().graph.inputs()) {
    const Plan::Port& port = model.plan().inputs()[ends.size()];
    const std::optional<attr::Codes> codes = codes_of_input(model.lowered().graph, input);
    ends.append(end_of(port, codes ? codes->quantization : port.type.quantization));
  }
  return ends;
}

nb::list outputs_of(const Compiled& model) {
  const Graph& graph = model.lowered().graph;
  nb::list ends;
  for (const ValueId output : graph.outputs())
    ends.append(end_of(model.plan().outputs()[ends.size()],
                       graph.is_made_by(output, Op::dequantize)
                           ? graph.get<attr::Codes>(graph.producer(output)).quantization
                           : graph.quantization(output)));
  return ends;
}

template <class Report>
nb::tuple forms_of(const Report& report) {
  return nb::make_tuple(cli::text_of(report), cli::json_of(report), cli::html_of(report));
}

std::vector<InputShape> shapes_of(const nb::dict& given) {
  std::vector<InputShape> shapes;
  for (const auto& [name, extents] : given) {
    shapes.push_back({nb::cast<std::string>(name), {}});
    if (nb::len(extents) > max_rank) throw nb::value_error("a shape has too many axes");
    for (const nb::handle extent : extents) shapes.back().shape.push_back(nb::cast<Index>(extent));
  }
  return shapes;
}

/// With -1 for a dynamic extent, and None for a shape of any rank.
nb::list declared_ends(const std::vector<detail::reading::DeclaredEnd>& declared) {
  nb::list ends;
  for (const detail::reading::DeclaredEnd& end : declared) {
    const nb::object extents = end.shape ? nb::object(tuple_of(*end.shape)) : nb::none();
    ends.append(nb::make_tuple(text(end.name), extents, text(name_of(end.dtype))));
  }
  return ends;
}

/// Without `inputs` it fills `findings`, and with them it reads them.
Compiled compile(const nb::bytes& file, const nb::bytes& name, const nb::bytes& place,
                 const nb::dict& given, const Inputs* inputs, std::optional<Index> piece,
                 Findings& findings) {
  LoadOptions options;
  Settings settings;
  const auto take = [&]<class T>(const char* key, T& field) {
    if (given.contains(key) && !given[key].is_none()) field = nb::cast<T>(given[key]);
  };
  take("batch", options.batch);
  take("signature", options.signature);
  if (inputs == nullptr && given.contains("shapes"))
    options.shapes = shapes_of(nb::cast<nb::dict>(given["shapes"]));
  take("isa", settings.isa);
  take("threads", settings.plan.threads);
  take("fuse_rescales", settings.lowering.fuse_rescales);
  take("max_arena", settings.plan.max_arena_bytes);
  take("max_trips", settings.plan.max_loop_trips);
  take("max_work", settings.plan.max_work);
  bool only_gains = false;
  take("only_gains", only_gains);
  const std::string scheme =
      given.contains("scheme") ? string_of(nb::cast<nb::bytes>(given["scheme"])) : "";
  const std::vector<std::string> scheme_files =
      given.contains("scheme_files") ? strings_of(nb::cast<nb::list>(given["scheme_files"]))
                                     : std::vector<std::string>();
  const std::span bytes = span_of(file);
  const std::string title = string_of(name), path = string_of(place);
  const detail::data::LoadFor load = [&](const std::vector<InputShape>& shapes) -> Result<Model> {
    Findings again;
    options.input_shapes = shapes;
    Result<Model> source =
        cli::read_model(bytes, {options, inputs == nullptr ? findings : again}, path);
    if (!source) return source.error().at(title);
    source->name = title;
    return source;
  };
  return released([&]() -> Result<Compiled> {
    const Inputs none;
    ARMQ_LET(sized, load_for(load, inputs == nullptr ? none : *inputs, findings.inputs, piece));
    if (!scheme.empty()) {
      ARMQ_LET(parsed, cli::parse_scheme(scheme));
      parsed.files = scheme_files;
      ARMQ_TRY((only_gains ? cli::apply_gains : cli::apply_scheme)(sized.model, parsed));
    }
    settings.in_pieces = sized.in_pieces;
    return Compiled::make(std::move(sized.model), settings);
  });
}

Inputs open_inputs(const nb::bytes& name, const Findings& found, const Compiled* model,
                   const nb::list& paths, bool are_codes, const nb::bytes& labels) {
  const std::vector<std::string> arguments = strings_of(paths);
  const DataOptions options{.codes = are_codes, .labels = string_of(labels)};
  return released([&, title = string_of(name)]() -> Result<Inputs> {
    const Graph* graph = model == nullptr ? nullptr : &model->source().graph;
    Result<Inputs> inputs = cli::open_inputs(found.inputs, graph, arguments, options);
    if (inputs) return inputs;
    return inputs.error().at(title);
  });
}

nb::list shapes_in(const Inputs& inputs) {
  nb::list shapes;
  for (const StoredArray& array : inputs.arrays) shapes.append(tuple_of(array.shape));
  return shapes;
}

/// Arrays without elements, in the shapes that the plan takes.
Inputs blank_inputs(const Compiled& model) {
  Inputs inputs;
  for (const Plan::Port& port : model.plan().inputs())
    inputs.arrays.push_back(
        {detail::words("input ", inputs.arrays.size()), port.type.dtype, port.type.shape});
  return inputs;
}

/// Makes the inputs of `job`, opened again, those of another form of its network.
void pass_on(Inputs& inputs, const Job& job, const Findings& ours, const Findings& theirs) {
  inputs.scales = job.samples.scales();
  inputs.names.clear();
  for (const auto& input : ours.inputs) inputs.names.push_back(detail::data::short_name(input));
  detail::data::put_in_order(theirs.inputs, inputs);
}

nb::list input_names(const Findings& found) {
  nb::list names;
  for (const auto& input : found.inputs)
    names.append(nb::make_tuple(text(input.name), text(detail::data::short_name(input))));
  return names;
}

Job fit(const Compiled& model, const Inputs& inputs, bool are_codes) {
  return {model, inputs, released([&] {
            return model.stream(inputs.arrays, {.codes = are_codes, .scales = inputs.scales});
          })};
}

nb::list doubts(const Job& job) {
  return texts(released([&] { return job.samples.doubts(); }));
}

/// The outputs, and any warnings. `stream` is of the job's plan.
nb::tuple run(const Job& job, bool dequantize, Stream* stream) {
  RunOptions options;
  if (dequantize) options.dequantize = scales_of_outputs(job.model.source().graph);
  return nb::make_tuple(
      list_of(released([&] { return job.model.run(job.samples, options, stream); }).outputs),
      texts(outputs_without_scale(job.model.plan(), options)));
}

/// The numbers of samples and of classes.
nb::tuple counts(const Job& job, std::size_t output, bool needs_classes) {
  const ScoreLayout layout =
      released([&] { return layout_of(job.contender(), output, needs_classes); });
  return nb::make_tuple(layout.samples, layout.classes());
}

nb::list class_names(const nb::bytes& path, Index count) {
  nb::list names;
  for (const std::string& name :
       released([place = string_of(path), count] { return cli::read_class_names(place, count); }))
    names.append(bytes_of(name));
  return names;
}

/// `source` is a path, or one array.
nb::object labels(const Job& job, const nb::object& source, Index samples, Index classes,
                  const nb::list& names, const std::string& column, std::int32_t offset) {
  const std::vector<std::string> known = strings_of(names);
  LabelOptions options{samples, classes, {}, known, column, offset};
  if (std::ssize(job.inputs.sample_names) == samples)
    options.sample_names = job.inputs.sample_names;
  const Inputs* array = nb::isinstance<Inputs>(source) ? &nb::cast<const Inputs&>(source) : nullptr;
  const std::string path = array == nullptr ? string_of(nb::cast<nb::bytes>(source)) : "";
  const Labels found = released([&] {
    return array == nullptr ? cli::read_labels(path, options)
                            : cli::labels_of(array->arrays.at(0), options);
  });
  return array_of(Tensor(DType::int32, {std::ssize(found)}, found));
}

void add(Evaluation& evaluation, const Job& ours, const Job* theirs,
         const nb::ndarray<const std::int32_t, nb::c_contig, nb::device::cpu>& classes,
         std::size_t output, const nb::list& names) {
  const std::vector<std::string> known = strings_of(names);
  released([&]() -> Result<bool> {
    ARMQ_TRY(add_to(evaluation, ours, theirs,
                    {{classes.data(), classes.size()}, nullptr, output, known}));
    return true;
  });
}

/// Its three forms, and its warnings.
nb::tuple finish(const Evaluation& evaluation) {
  const EvalReport report = evaluation.report();
  return nb::make_tuple(forms_of(report), texts(report.warnings));
}

/// Its text with the weights in it, and its files.
nb::tuple read_scheme_file(const nb::bytes& path) {
  const Scheme scheme = released([place = string_of(path)] { return cli::read_scheme(place); });
  nb::list files;
  for (const std::string& file : scheme.files) files.append(bytes_of(file));
  return nb::make_tuple(bytes_of(cli::text_of(scheme)), files);
}

Quantized quantize(const Job& job, const std::string& precision, std::optional<double> sqnr,
                   std::optional<std::int64_t> arena, const std::string& target,
                   const std::string& isa) {
  return released([&]() -> Result<Quantized> {
    QuantizeOptions options{.sqnr = sqnr, .arena_bytes = arena, .plan = job.model.planning()};
    for (const Activations activations : {Activations::int16, Activations::mixed})
      if (name_of(activations) == precision) options.activations = activations;
    const std::optional<Isa> firmware = isa.empty() ? options.firmware : cli::firmware_isa(isa);
    if (!firmware)
      return Error(Errc::unsupported, "firmware is for portable or helium, not for '", isa, "'");
    options.firmware = *firmware;
    ThreadPool pool(options.plan.threads);
    options.executor = &pool;
    ARMQ_LET(made, cli::quantize_model(job.model.source(), job.samples, options, target));
    made.model.files.insert(made.model.files.end(), job.inputs.files.begin(),
                            job.inputs.files.end());
    return std::move(made);
  });
}

/// Not over the model or the samples.
void save_scheme(const Quantized& made, const nb::bytes& path) {
  released([&, place = string_of(path)]() -> Result<bool> {
    ARMQ_TRY(cli::write_quantized(made, place, {}, {made.model.files}));
    return true;
  });
}

StandIn stand_in(const nb::bytes& file, bool starts_from_zero) {
  return released([&, bytes = span_of(file)] { return StandIn::make(bytes, starts_from_zero); });
}

nb::tuple run_watched(const StandIn& graph, const nb::dict& inputs) {
  std::vector<NamedTensor> arrays = arrays_of(inputs);
  StandIn::Outcome outcome = released([&] { return graph.run(std::move(arrays)); });
  return nb::make_tuple(list_of(std::move(outcome.outputs)), text(outcome.fault.view()));
}

nb::tuple check(const Compiled& model, const std::string& target) {
  const Verdict verdict = released([&] { return model.assess(target); });
  return nb::make_tuple(texts(verdict.refusals), texts(verdict.warnings), armq::text_of(verdict),
                        armq::json_of(verdict));
}

/// Also writes the files, if there is a folder, but not over `source`.
nb::tuple split(const Compiled& model, const std::string& target,
                const std::optional<nb::bytes>& folder, const nb::bytes& source) {
  const Split divided = released([&] { return model.split(target); });
  WriteOptions options{divided.model.files};
  options.sources.push_back(string_of(source));
  const std::optional place = folder ? std::optional(string_of(*folder)) : std::nullopt;
  const SplitFiles files = released([&]() -> Result<SplitFiles> {
    ARMQ_LET(made, files_of(divided, cli::formats::write_tosa));
    if (place) ARMQ_TRY(write_split(*place, made, options));
    return std::move(made);
  });
  nb::list parts;
  for (const std::vector<std::byte>& file : files.parts) parts.append(bytes_of(file));
  std::vector<std::string> warnings;
  for (const Finding& finding : divided.findings)
    if (!finding.refuses) warnings.push_back(finding.line());
  return nb::make_tuple(parts, files.description, texts(warnings));
}

nb::tuple lower(const Compiled& model, const std::string& target) {
  const Verdict verdict = released([&] { return model.check(target); });
  const std::vector<std::byte> file = released([&]() -> Result<std::vector<std::byte>> {
    ARMQ_TRY(verdict.status());
    return verdict.model.named(cli::formats::write_tosa(verdict.model.graph));
  });
  return nb::make_tuple(bytes_of(file), texts(verdict.warnings));
}

nb::tuple diff(const Job& job, const nb::object& against, std::optional<double> tolerance,
               bool keep_state) {
  std::optional<OtherSide> other;
  if (nb::isinstance<Compiled>(against))
    other = OtherSide::of(nb::cast<const Compiled&>(against).lowered());
  else if (nb::isinstance<nb::dict>(against))
    other = {.name = "the tensors", .arrays = arrays_of(nb::borrow<nb::dict>(against))};
  else if (!against.is_none())
    other =
        released([folder = string_of(nb::cast<nb::bytes>(against))] { return read_dump(folder); });
  return forms_of(released([&] {
    return job.model.diff(job.samples, other ? &*other : nullptr, tolerance, keep_state);
  }));
}

nb::tuple diff_arrays(const nb::dict& both, double scale, std::int32_t zero_point,
                      const std::string& layout, double tolerance, bool had_doubles) {
  std::vector<NamedTensor> arrays = arrays_of(both);
  arrays.at(0).had_doubles = had_doubles;
  return forms_of(released([&] {
    return cli::diff_arrays(arrays.at(0), arrays.at(1), {{scale, zero_point}, layout, tolerance});
  }));
}

nb::str isa_named(const std::string& name) {
  return text(name_of(released([&] { return cli::find_machine_isa(name); })));
}

nb::bytes read(const nb::bytes& path) {
  return bytes_of(released([place = string_of(path)] { return detail::read_model_file(place); }));
}

void define(nb::module_& module) {
  using nb::arg;
  nb::class_<Findings>(module, "Findings")
      .def(nb::init<>())
      .def("format", [](const Findings& found) { return text(name_of(found.format)); })
      .def("inputs", [](const Findings& found) { return declared_ends(found.inputs); })
      .def("input_names", input_names)
      .def("outputs", [](const Findings& found) { return declared_ends(found.outputs); })
      .def("signatures", [](const Findings& found) { return texts(found.signatures); })
      .def("lacks_sizes", [](const Findings& found) { return found.lacks_sizes; });
  const nb::class_<Stream> stream(module, "Stream");
  nb::class_<Compiled>(module, "Compiled")
      .def("warnings",
           [](const Compiled& model) { return texts(model.lowered().graph.warnings()); })
      .def("inputs", inputs_of)
      .def("outputs", outputs_of)
      .def("blank_inputs", blank_inputs)
      .def("fit", fit, nb::keep_alive<0, 1>(), nb::keep_alive<0, 2>())
      .def(
          "stream", [](const Compiled& model) { return Stream(model.plan()); },
          nb::keep_alive<0, 1>())
      .def("check", check)
      .def("lower", lower)
      .def("split", split, arg("target"), arg("folder").none(), arg("source"));
  nb::class_<Inputs>(module, "Inputs")
      .def("shapes", shapes_in)
      .def("is_joined", [](const Inputs& inputs) { return !inputs.joined.empty(); })
      .def("pass_on", pass_on);
  nb::class_<Job>(module, "Job")
      .def("doubts", doubts)
      .def("run", run, arg(), arg().none())
      .def("counts", counts)
      .def("labels", labels)
      .def("diff", diff, arg().none(), arg().none(), arg())
      .def("quantize", quantize, arg(), arg().none(), arg().none(), arg(), arg());
  nb::class_<Quantized>(module, "Quantized")
      .def("forms", forms_of<Quantized>)
      .def("scheme", [](const Quantized& made) { return bytes_of(cli::text_of(made.scheme)); })
      .def("save", save_scheme);
  module.def("read_scheme", read_scheme_file);
  nb::class_<Evaluation>(module, "Tally")
      .def(nb::init<>())
      .def("add", add, arg(), arg().none(), arg(), arg(), arg())
      .def("finish", finish);
  nb::class_<StandIn>(module, "StandIn")
      .def("model", &StandIn::model, nb::rv_policy::reference_internal)
      .def("is_proved", &StandIn::is_proved)
      .def("run", run_watched);
  module.attr("version") = text(ARMQ_VERSION);
  module.def("compile", compile, arg(), arg(), arg(), arg(), arg().none(), arg().none(), arg());
  module.def("open_inputs", open_inputs, arg(), arg(), arg().none(), arg(), arg(), arg());
  module.def("inputs", inputs_in).def("class_names", class_names).def("isa", isa_named);
  module.def("stand_in", stand_in, arg("file"), arg("starts_from_zero") = false);
  module.def("diff_arrays", diff_arrays).def("read", read);
}

}  // namespace
}  // namespace armq::python

NB_MODULE(_core, module) { armq::python::define(module); }
