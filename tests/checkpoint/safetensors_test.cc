#include <sys/stat.h>

#include "checkpoint/scratch_folder.h"
#include "checkpoint/tensor_table.h"

namespace ballast {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;

std::string one_tensor(const std::string& fields) {
  return shard_of(R"({"w":{)" + fields + "}}", "12345678");
}

TEST(Header, NamesTheFileAndTheCauseOfEachFault) {
  const std::string pair = R"("dtype":"F32","shape":[2],)";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", ": is truncated: it has only 0 bytes"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", ": is a Git LFS pointer"},
      {"<!DOCTYPE html>", ": is not a safetensors file"},
      {bytes_of_values<uint64_t>({100'000'001}),
       ": is not a safetensors file: its header would have 100000001"},
      {bytes_of_values<uint64_t>({9, 0}), ": is truncated within its header"},
      {shard_of("{\"w\":", ""), "'s header: is not valid JSON"},
      {shard_of("[]", ""), "'s header: is not a JSON object"},
      {shard_of(R"({"__metadata__":)" + std::string(100'000, '['), ""), "'s header: nests deeper than 32"},
      {shard_of(R"({"w":7})", ""), ": tensor w has no dtype"},
      {shard_of(R"({"a\u001b[2J\n":7})", ""), R"(: tensor a\x1b[2J\x0a has no dtype)"},
      {shard_of("{\"\xc2\x9b\":7}", ""), R"(: tensor \xc2\x9b has no dtype)"},
      {one_tensor(R"("dtype":4)"), ": tensor w has a dtype that is not a string"},
      {one_tensor(pair + R"("data_offsets":[0])"), ": tensor w has data_offsets [0], wanted"},
      {one_tensor(pair + R"("data_offsets":[8,0])"), ": tensor w has data_offsets [8, 0], wanted"},
      {one_tensor(pair + R"("data_offsets":[-8,0])"), ": tensor w has data_offsets other than a list"},
      {one_tensor(pair + R"("data_offsets":[1,9])"),
       ": tensor w ends at byte 9 of the data, but there are only 8"},
      {one_tensor(pair + R"("data_offsets":[18446744073709551607,18446744073709551615])"),
       ": tensor w ends at"},
      {one_tensor(pair + R"("data_offsets":[0,4])"),
       ": tensor w has 4 bytes, which is not the size of F32 [2]"},
      {one_tensor(R"("dtype":"F32","shape":[4611686018427387906],"data_offsets":[0,8])"),
       ": tensor w has 8 bytes"},
      {one_tensor(R"("shape":[1,1,1,1,1,1,1,1,1])"), ": tensor w has shape other than a list of at most 8"},
      {one_tensor(R"("shape":[[2]])"), ": tensor w has shape other than a list"},
      {one_tensor(pair + R"("data_offsets":[0,8]},"v":{"dtype":"I8","shape":[1],"data_offsets":[7,8])"),
       ": tensor v overlaps tensor w"},
  };
  const ScratchFolder folder;
  for (const auto& [bytes, message] : cases) {
    const auto path = folder.write("bad.safetensors", bytes);
    EXPECT_THAT([&] { read_header(File(path)); }, fails_with("bad.safetensors" + message));
  }
}

TEST(Header, IsRefusedAtEveryTruncation) {
  const ScratchFolder folder;
  const std::string whole = shard_of({{"a", "BF16", {2, 3}}, {"b", "F32", {}}});
  EXPECT_EQ(read_header(File(folder.write("whole", whole))).size(), 2);
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT([&] { read_header(File(folder.write("cut", whole.substr(0, size)))); },
                fails_with("truncated"));
  }
}

TEST(File, ReadsRunsAcrossShortAndLongGapsUntilItEnds) {
  const ScratchFolder folder;
  for (const size_t gap : {0, 1, 9000}) {
    std::string stored = "-";
    std::string wanted;
    for (int run = 1000; run < 1600; ++run) {
      stored += std::to_string(run) + std::string(gap, '-');
      wanted += std::to_string(run);
    }
    const File file(folder.write("runs", stored));
    std::string found(wanted.size(), '?');
    const auto read = [&] { file.read_runs(1, 4 + gap, 4, std::as_writable_bytes(std::span(found))); };
    read();
    EXPECT_EQ(found, wanted);
    resize_file(folder.path() / "runs", stored.size() - gap - 1);
    EXPECT_THAT(read, fails_with("runs: has changed"));
  }
}

TEST(File, RefusesAPipeWithoutWaitingForIt) {
  const ScratchFolder folder;
  ASSERT_EQ(mkfifo((folder.path() / "pipe").c_str(), 0600), 0);
  EXPECT_THAT([&] { return File(folder.path() / "pipe").size(); }, fails_with("pipe: is not a regular file"));
}

class Table : public testing::Test {
 protected:
  void index(const std::string& entries) const {
    folder.write("model.safetensors.index.json", R"({"metadata":{},"weight_map":{)" + entries + "}}");
  }
  TensorTable open() { return {folder.path(), faults}; }

  ScratchFolder folder;
  Faults faults;
};

TEST_F(Table, FollowsLinksOutOfTheFolder) {
  const ScratchFolder blobs;
  create_symlink(blobs.write("blob", shard_of({{"a", "F32", {2}}})), folder.path() / "one");
  index(R"("a":"one")");
  EXPECT_EQ(open().find("a")->shape, Shape{2});
  EXPECT_THAT(faults.lines(), IsEmpty());
}

TEST_F(Table, RefusesAnIndexThatPointsOutOfTheFolder) {
  for (const char* shard : {"../one", "sub/../../one", "..", "/one", "", "one\\u0000"}) {
    index(fmt::format(R"("a":"{}")", shard));
    EXPECT_THAT([&] { open(); }, fails_with("which is not a file within the folder")) << shard;
  }
}

TEST_F(Table, NeedsAListOfTensors) {
  EXPECT_THAT([&] { open(); }, fails_with("has neither model.safetensors nor"));
  index("");
  EXPECT_THAT([&] { open(); }, fails_with("index.json: has no weight_map"));
  index(R"("a":1)");
  EXPECT_THAT([&] { open(); }, fails_with("index.json: tensor a has no file name"));
}

TEST_F(Table, RefusesTooManyShardsWithoutLookingForThem) {
  std::vector<std::string> entries(4097);
  for (size_t shard = 0; shard < entries.size(); ++shard)
    entries[shard] = fmt::format(R"("{0}":"{0}")", shard);
  index(fmt::to_string(fmt::join(entries, ",")));
  EXPECT_THAT([&] { open(); }, fails_with("lists 4097 shards, over the limit"));
}

TEST_F(Table, RefusesTooManyTensors) {
  const auto too_many = [](const std::string& entry) {
    return fmt::to_string(fmt::join(std::vector<std::string_view>(kMostTensors + 1, entry), ","));
  };
  index(too_many(R"("a":"one")"));
  EXPECT_THAT([&] { open(); }, fails_with("index.json: lists more than 500000 tensors"));
  folder.write("model.safetensors",
               shard_of("{" + too_many(R"("a":{"dtype":"X","data_offsets":[0,0]})") + "}", ""));
  EXPECT_THAT([&] { open(); }, fails_with("model.safetensors: lists more than 500000 tensors"));
}

TEST_F(Table, ListsTheFaultsOfAllShards) {
  folder.write("one", shard_of({{"a", "F32", {2}}}));
  folder.write("two", shard_of({{"a", "F32", {2}}}));
  index(R"("a":"one","b":"two","c":"three","d":"three")");
  open();
  EXPECT_THAT(faults.lines(),
              testing::UnorderedElementsAre(HasSubstr("two: tensor a is also in"),
                                            EndsWith("three: cannot be opened: No such file or directory"),
                                            HasSubstr("two: tensor b is missing")));
}

}  // namespace
}  // namespace ballast
