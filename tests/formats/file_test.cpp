#include "armq/formats/file.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "tests/graph/sketch.hpp"

namespace armq::testing_graphs::files {
namespace {

namespace fs = std::filesystem;

std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

std::string text_of(const fs::path& path) {
  const auto bytes = read_file(path);
  if (!bytes) return message_of(bytes);
  return {reinterpret_cast<const char*>(bytes->data()), bytes->size()};
}

struct Files : testing::Test {
  void SetUp() override { fs::create_directories(folder); }
  void TearDown() override { fs::remove_all(folder); }
  auto entries() const { return std::distance(fs::directory_iterator(folder), {}); }

  fs::path folder = fs::path(testing::TempDir()) / ("armq résumé " + std::to_string(getpid()));
  fs::path first = folder / "a b", second = folder / "é", third = folder / "c";
};

TEST_F(Files, ReplacesAFileAndKeepsItsPermissions) {
  ASSERT_TRUE(write_file(first, bytes_of("old text")));
  fs::permissions(first, fs::perms::owner_all);
  ASSERT_TRUE(write_file(first, {}));
  EXPECT_EQ(text_of(first), "");
  EXPECT_EQ(fs::status(first).permissions(), fs::perms::owner_all);
  EXPECT_EQ(entries(), 1);
}

TEST_F(Files, WritesThroughALink) {
  ASSERT_TRUE(write_file(first, bytes_of("old")));
  fs::create_symlink(first, second);
  ASSERT_TRUE(write_file(second, bytes_of("new")));
  EXPECT_EQ(text_of(first), "new");
}

TEST_F(Files, SaysWhyItCannot) {
  ASSERT_EQ(mkfifo(second.c_str(), 0600), 0);
  EXPECT_TRUE(says(text_of(first), "a b: cannot read: No such file"));
  EXPECT_TRUE(says(text_of(folder), "is a folder"));
  EXPECT_TRUE(says(text_of(second), "is a pipe"));
  EXPECT_TRUE(says(message_of(write_file(second, {})), "is a pipe"));
  EXPECT_TRUE(says(message_of(write_file(folder, {})), "is a folder"));
  EXPECT_TRUE(says(message_of(write_file(first / "inner", {})), "cannot write"));
  ASSERT_TRUE(write_file(first, bytes_of("12345")));
  EXPECT_TRUE(says(message_of(read_file(first, 4)), "5 bytes, beyond the limit of 4"));
}

TEST_F(Files, ABatchWritesNothingBeforeItsCommit) {
  {
    detail::FileBatch batch;
    ASSERT_TRUE(batch.add(first, bytes_of("new")));
    EXPECT_FALSE(fs::exists(first));
  }
  EXPECT_EQ(entries(), 0);
}

TEST_F(Files, AFailedCommitPutsEverythingBack) {
  ASSERT_TRUE(write_file(first, bytes_of("old")));
  {
    detail::FileBatch batch;
    for (const fs::path& path : {first, second, third})
      ASSERT_TRUE(batch.add(path, bytes_of("new")));
    fs::create_directory(third);
    EXPECT_TRUE(says(message_of(batch.commit()), "c: cannot write"));
  }
  EXPECT_EQ(text_of(first), "old");
  EXPECT_EQ(entries(), 2);
}

TEST_F(Files, ACommitLeavesOnlyTheFiles) {
  ASSERT_TRUE(write_file(first, bytes_of("old")));
  {
    detail::FileBatch batch;
    for (const fs::path& path : {first, second}) ASSERT_TRUE(batch.add(path, bytes_of("new")));
    ASSERT_TRUE(batch.commit());
  }
  EXPECT_EQ(text_of(first) + text_of(second), "newnew");
  EXPECT_EQ(entries(), 2);
}

}  // namespace
}  // namespace armq::testing_graphs::files
