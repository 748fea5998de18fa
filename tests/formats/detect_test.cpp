#include "armq/formats/detect.hpp"

#include "tests/graph/sketch.hpp"

namespace armq::testing_graphs::detection {
namespace {

std::string kind_of(const std::string& file) {
  const Result<Format> format = detect_format(std::as_bytes(std::span(file)));
  return format ? std::string(name_of(*format)) : message_of(format);
}

/// The start of a ZIP archive, and the names in its directory.
std::string archive(const std::string& first_member, const std::string& directory = "") {
  std::string header = "PK\x03\x04" + std::string(26, '\0');
  header[26] = static_cast<char>(first_member.size());
  return header + first_member + "...." + directory;
}

TEST(Detect, TellsModelsByContent) {
  EXPECT_EQ(kind_of("\x80\x02..TOSA"), "tosa");
  EXPECT_EQ(kind_of("....TFL3"), "tflite");
  EXPECT_EQ(kind_of("\x08\x09\x12\x07pytorch"), "onnx");
  EXPECT_EQ(kind_of(archive("m/data/weights/weight_0", "x/data.pkl m/archive_format")), "pt2");
}

TEST(Detect, SaysWhatToDoWithOtherFiles) {
  EXPECT_EQ(kind_of(""), "the file is empty");
  EXPECT_TRUE(says(kind_of("....ET12"), ".pte"));
  EXPECT_TRUE(says(kind_of(archive("model/data.pkl")), "torch.export.save"));
  EXPECT_TRUE(says(kind_of(archive("m/data/0", "m/constants.pkl")), "checkpoint"));
  EXPECT_TRUE(says(kind_of("\x80\x02\x8a\x0a"), "checkpoint"));
  EXPECT_TRUE(says(kind_of("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"));
  EXPECT_TRUE(says(kind_of("\x93NUMPY\x01"), "the model comes first"));
  EXPECT_TRUE(says(kind_of(archive("arr_0.npy")), ".npz"));
  EXPECT_TRUE(says(kind_of("x"), "not a .tosa, .pt2, .tflite or .onnx model"));
}

}  // namespace
}  // namespace armq::testing_graphs::detection
