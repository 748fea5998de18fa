#include "armq/formats/pt2.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "tests/formats/pt2_fixtures.hpp"

namespace armq::test::pt2 {
namespace {

using testing::AllOf;
using testing::HasSubstr;
namespace format = detail::pt2;

std::span<const std::byte> bytes_of(const std::string& text) {
  return std::as_bytes(std::span(text));
}

std::string outcome_of(std::span<const std::byte> file, Index batch = 1) {
  const Result<Graph> graph = read_pt2(file, batch);
  return graph ? "read" : std::string(graph.error().message());
}

/// An archive's members, to edit and pack again.
struct Members {
  static constexpr const char* program = "archive/models/model.json";
  static constexpr const char* weights = "archive/data/weights/model_weights_config.json";

  std::map<std::string, std::string> contents;
  bool zip64 = false;
  int method = 0;

  static Members of(const std::string& fixture) {
    const auto file = load(fixture + ".pt2");
    const auto zip = format::Zip::open(file);
    Members members;
    for (const auto& [name, member] : zip->members())
      members.contents[std::string(name)] = format::as_text(member.data);
    return members;
  }

  /// With the first `from` in a member replaced.
  Members with(const std::string& from, const std::string& to, const char* member = program) const {
    Members edited = *this;
    std::string& text = edited.contents.at(member);
    text.replace(text.find(from), from.size(), to);
    return edited;
  }

  std::string packed() const {
    std::string file;
    std::string directory;
    const auto put = [](std::string& to, std::uint64_t number, int size) {
      for (int i = 0; i < size; ++i, number >>= 8) to += static_cast<char>(number & 0xFF);
    };
    const auto narrow = [&](std::uint64_t number) { return zip64 ? UINT32_MAX : number; };
    using Fields = std::initializer_list<std::pair<std::uint64_t, int>>;
    const auto record = [&](std::string& to, Fields fields) {
      for (const auto& [number, size] : fields) put(to, number, size);
    };
    for (const auto& [name, data] : contents) {
      record(directory, {{0x02014B50, 10},
                         {method, 6},
                         {format::crc32(bytes_of(data)), 4},
                         {narrow(data.size()), 4},
                         {narrow(data.size()), 4},
                         {name.size(), 2},
                         {zip64 ? 28 : 0, 12},
                         {narrow(file.size()), 4}});
      directory += name;
      if (zip64)
        record(directory, {{1, 2}, {24, 2}, {data.size(), 8}, {data.size(), 8}, {file.size(), 8}});
      record(file, {{0x04034B50, 26}, {name.size(), 4}});
      file += name + data;
    }
    const std::size_t start = file.size();
    file += directory;
    if (zip64)
      record(file, {{0x06064B50, 40},
                    {directory.size(), 8},
                    {start, 8},
                    {0x07064B50, 8},
                    {file.size(), 12}});
    record(file, {{0x06054B50, 12}, {narrow(directory.size()), 4}, {narrow(start), 6}});
    return file;
  }

  std::string outcome(Index batch = 1) const { return outcome_of(bytes_of(packed()), batch); }
};

void collect_rows(detail::Json graph, std::set<std::string_view>& rows) {
  for (const detail::Json node : graph["nodes"]) {
    if (const format::Operator* row = format::Target::named(node["target"].text()).row)
      rows.insert(row->name);
    for (const detail::Json input : node["inputs"])
      collect_rows(input["arg"].front()["graph"], rows);
  }
}

TEST(Pt2, FixturesReadAndUseEveryOperator) {
  std::set<std::string_view> used;
  for (const std::string& name : model_names()) {
    const auto file = load(name + ".pt2");
    ASSERT_EQ(outcome_of(file), "read") << name;
    collect_rows(format::Archive::open(file)->program()["graph_module"]["graph"], used);
  }
  for (const std::string_view name : pt2_operators()) EXPECT_TRUE(used.contains(name)) << name;
}

TEST(Pt2, NamesLayersByModuleAndNode) {
  const auto graph = read_pt2(load("residual_int8.pt2"));
  ASSERT_TRUE(graph);
  EXPECT_EQ(graph->name(graph->inputs()[0]), "image");
  EXPECT_THAT(std::string(graph->name(graph->find(Op::conv)[1])),
              testing::StartsWith("depthwise.conv2d"));
  EXPECT_THAT(std::string(graph->output_name(0)), testing::StartsWith("dequantize_per_tensor"));
}

TEST(Pt2, DecomposedLayersStaySingleOperators) {
  const auto graph = read_pt2(load("residual_int8.decomposed.pt2"));
  ASSERT_TRUE(graph);
  EXPECT_EQ(graph->count(Op::conv), 2);
  EXPECT_EQ(graph->count(Op::linear), 1);
  EXPECT_EQ(graph->count(Op::transpose), 0);
}

TEST(Pt2, AFactorSetsANearestGridOnAnAxisThatKeepsItsSize) {
  const auto scale_of = [](const std::string& resize) {
    const std::string data = R"(","inputs":[{"name":"self","arg":{"as_tensor":{"name":"conv2d"}}})";
    const std::string factors = R"(,{"name":"scale_factors","arg":{"as_floats":[1.01,1.01]}})";
    const Members edited =
        Members::of("residual_int8").with("relu_.default" + data, resize + data + factors);
    const Graph graph = *read_pt2(bytes_of(edited.packed()));
    return graph.get<attr::Interpolate>(graph.find(Op::interpolate).at(0)).scales[0];
  };
  EXPECT_EQ(scale_of("upsample_nearest2d.vec"), 1.01);
  EXPECT_EQ(scale_of("_upsample_nearest_exact2d.vec"), 1.01);
  EXPECT_EQ(scale_of("upsample_bilinear2d.vec"), 1);
}

TEST(Pt2, ADynamicBatchTakesTheGivenSize) {
  const auto file = load("encoder_float.pt2");
  for (const Index batch : {1, 7}) {
    const auto graph = read_pt2(file, batch);
    ASSERT_TRUE(graph) << graph.error().message();
    EXPECT_EQ(graph->shape(graph->outputs()[0]), (Shape{batch, 5, 4}));
  }
  EXPECT_THAT(outcome_of(file, 65),
              HasSubstr("tokens: axis 0: the export allows a size from 0 to 64, not 65"));
  EXPECT_THAT(outcome_of(file, 0), HasSubstr("not 0"));
}

TEST(Pt2, WorksOutSymbolicSizes) {
  const Members model = Members::of("products_float");
  const std::string sizes = R"j("sizes":[{"as_int":2},{"as_int":3},{"as_int":4}])j";
  const auto with_last = [&](const std::string& expression) {
    return model
        .with(sizes, R"j("sizes":[{"as_int":2},{"as_int":3},{"as_expr":{"expr_str":")j" +
                         expression + "\"}}]")
        .outcome();
  };
  EXPECT_EQ(with_last("Add(Mul(Integer(2), Integer(3)), FloorDiv(Integer(-3), Integer(2)))"),
            "read");
  EXPECT_THAT(with_last("Symbol('s9', integer=True)"), HasSubstr("linear: the input and weights"));
  EXPECT_THAT(with_last("Integer(4"), HasSubstr("unreadable"));
  EXPECT_THAT(with_last("Integer(1e30)"), HasSubstr("above the limit"));
  std::string deep;
  for (int i = 0; i < 100'000; ++i) deep += "Add(";
  EXPECT_THAT(with_last(deep), HasSubstr("unreadable"));
}

TEST(Pt2, ListsAllUnsupportedOperatorsAtOnce) {
  const Members model = Members::of("products_float");
  EXPECT_THAT(model.with("aten.linear.", "aten.kthvalue.")
                  .with("aten.linear.", "aten.kthvalue.")
                  .with("aten.bmm.", "mine.bmm.")
                  .outcome(),
              AllOf(HasSubstr("aten.kthvalue.default (2 nodes, first linear)"),
                    HasSubstr("mine.bmm.default (1 node, bmm)")));
  EXPECT_THAT(model.with("aten.bmm.default", "aten.bmm.out").outcome(), HasSubstr("unsupported"));
  EXPECT_THAT(Members::of("nested_float").with("aten.mul.", "aten.kron.").outcome(),
              HasSubstr("aten.kron"));
}

TEST(Pt2, HoldsEachResultAgainstTheFile) {
  EXPECT_THAT(
      Members::of("reductions_float").with(R"("as_bool":true)", R"("as_bool":false)").outcome(),
      HasSubstr("sum_2: the file says float32[1,3,1] where armq finds float32[3]"));
}

TEST(Pt2, RefusesTrainingAndState) {
  const std::string train = R"("name":"train","arg":{"as_bool":)";
  EXPECT_THAT(Members::of("encoder_float").with(train + "false", train + "true").outcome(),
              HasSubstr("model.eval()"));
  const std::string specs = R"("output_specs":[)";
  const auto mutating = [&](const std::string& buffer) {
    return Members::of("norms_float")
        .with(specs,
              specs + R"({"buffer_mutation":{"buffer_name":"layers.0.module.)" + buffer + "\"}},")
        .outcome();
  };
  EXPECT_THAT(mutating("running_mean"), HasSubstr("running_mean: the model changes this buffer"));
  EXPECT_EQ(mutating("num_batches_tracked"), "read");
}

TEST(Pt2, ChecksWeights) {
  const auto with = [model = Members::of("products_float")](const char* from, const char* to) {
    return model.with(from, to, Members::weights).outcome();
  };
  EXPECT_THAT(with(R"("path_name")", R"("use_pickle":true,"path_name")"),
              HasSubstr("it is a pickle"));
  EXPECT_THAT(with("weight_0", "../weight_0"), HasSubstr("the archive lacks"));
  EXPECT_THAT(with(R"("strides")", R"("storage_offset":{"as_int":1},"strides")"),
              HasSubstr("does not fit its 48 bytes"));
  EXPECT_THAT(with(R"("strides":[{"as_int":4})", R"("strides":[{"as_int":2147483647})"),
              HasSubstr("does not fit"));
  EXPECT_THAT(with(R"("strides":[{"as_int":4})", R"("strides":[{"as_int":-4})"),
              HasSubstr("is -4"));
  EXPECT_THAT(with(R"("dtype":7)", R"("dtype":11)"), HasSubstr("has the code 11"));
  EXPECT_EQ(with(R"("strides":[{"as_int":4})", R"("strides":[{"as_int":0})"), "read");
}

TEST(Pt2, AHugeFillStaysSmallAndAHugeTableIsRefused) {
  const Members model = Members::of("creation_float");
  const auto grown = [&](const std::string& name, const char* size) {
    const std::string meta =
        '"' + name + R"(":{"dtype":)" + (name == "arange" ? "5" : "7") + R"(,"sizes":[{"as_int":)";
    return model.with(meta + size, meta + "500000000").packed();
  };
  const auto graph = read_pt2(bytes_of(grown("full", "2")));
  ASSERT_TRUE(graph) << graph.error().message();
  for (const NodeId node : graph->find(Op::tile))
    EXPECT_LE(element_count(graph->shape(graph->input(node))), 6);
  EXPECT_THAT(outcome_of(bytes_of(grown("arange", "3"))), HasSubstr("unfolds to more than"));
}

TEST(Pt2, SaysWhatOtherArchivesAre) {
  EXPECT_THAT(outcome_of({}), HasSubstr("not a ZIP archive"));
  EXPECT_THAT((Members{{{"m/data.pkl", "x"}}}.outcome()),
              AllOf(HasSubstr("checkpoint"), HasSubstr("torch.export.save")));
  EXPECT_THAT((Members{{{"m/data.pkl", "x"}, {"m/constants.pkl", "x"}}}.outcome()),
              HasSubstr("TorchScript"));
  EXPECT_THAT((Members{{{"serialized_exported_program.json", "{}"}}}.outcome()),
              HasSubstr("export it again"));
  Members model = Members::of("reductions_float");
  EXPECT_THAT(model.with(R"("major":8)", R"("major":9)").outcome(), HasSubstr("schema version 9"));
  EXPECT_THAT(model.with("little", "big", "archive/byteorder").outcome(),
              HasSubstr("little-endian"));
  EXPECT_THAT(model.with("{", "{{").outcome(), HasSubstr("model.json: broken JSON at byte"));
  EXPECT_THAT(model.with("{", std::string(1'000'000, '[')).outcome(), HasSubstr("levels deep"));
  model.method = 8;
  EXPECT_THAT(model.outcome(), HasSubstr("zip -0"));
}

TEST(Pt2, ReadsZip64AndNoticesDamage) {
  EXPECT_EQ(format::crc32(bytes_of("123456789")), 0xCBF43926U);
  Members model = Members::of("reductions_float");
  for (const bool zip64 : {false, true}) {
    model.zip64 = zip64;
    std::string file = model.packed();
    EXPECT_EQ(outcome_of(bytes_of(file)), "read");
    for (std::size_t size = 4; size < file.size(); size += 13)
      EXPECT_THAT(outcome_of(bytes_of(file).first(size)), HasSubstr("cut short"));
    file[file.find("keepdim")] = 'K';
    EXPECT_THAT(outcome_of(bytes_of(file)), HasSubstr("checksum"));
  }
}

/// Checksums stop flipped bytes early, so this changes numbers and operators behind them.
TEST(Pt2, ChangedProgramsGiveAValidGraphOrAnError) {
  const std::vector<std::string> numbers{
      "0", "-1", "1", "2", "3", "7", "-9", "2147483647", "-9223372036854775808", "1e300", "null"};
  const std::vector<std::string_view> operators = pt2_operators();
  std::mt19937 random(1);
  int refused = 0;
  int tried = 0;
  for (const std::string& name : model_names()) {
    if (!name.ends_with("_float")) continue;
    const Members original = Members::of(name);
    for (int round = 0; round < 4; ++round, ++tried) {
      Members model = original;
      std::string& text = model.contents[Members::program];
      const bool renames = round % 2 == 0;
      const std::string mark = renames ? "aten." : "\"as_int\":";
      const std::size_t from = text.find(mark, random() % text.rfind(mark)) + mark.size();
      text.replace(
          from, text.find(renames ? '.' : '}', from) - from,
          renames ? operators[random() % operators.size()] : numbers[random() % numbers.size()]);
      const auto graph = read_pt2(bytes_of(model.packed()));
      EXPECT_TRUE(graph ? static_cast<bool>(validate(*graph)) : !graph.error().message().empty());
      refused += graph ? 0 : 1;
    }
  }
  EXPECT_GT(refused, tried / 2);
}

}  // namespace
}  // namespace armq::test::pt2
