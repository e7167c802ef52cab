// Bad safetensors and npz files, and the parts that read and write good ones.

#include <cstring>
#include <numeric>

#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "checkpoint/npz/fortran_order.h"
#include "cli/command_fixture.h"
#include "cli/file_bytes.h"
#include "cli/tensor_list.h"
#include "format/npz/npy_header.h"
#include "io/output_file.h"
#include "support/simulated_file_system.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/history.h"
#include "tfckpt/saved_model.h"

namespace tfckpt::cli {
namespace {

using internal::npy_header_bytes;
using internal::OutputFile;
using test::little_endian;

std::string safetensors_bytes(const std::string& json, size_t data_size) {
  return little_endian(json.size(), 8) + json + std::string(data_size, '\0');
}

std::string entry_json(const std::string& name, const std::string& shape,
                       const std::string& offsets, const std::string& dtype = "U8") {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":[)" + shape +
         R"(],"data_offsets":[)" + offsets + "]}";
}

void write_zip(const std::string& path,
               const std::vector<std::pair<std::string, std::string>>& members,
               bool deflate = false) {
  ASSERT_OK_AND_ASSIGN(const std::string bytes, test::zip_bytes(members, deflate));
  test::set_file_contents(path, bytes);
}

TEST_F(CommandTest, ABadSafetensorsFileIsRefusedWithItsCause) {
  const std::string a = entry_json("a", "4", "0,4");
  std::string rank_255 = "1";
  for (int i = 0; i < 254; ++i) rank_255 += ",1";
  for (const auto& [members, cause] : std::map<std::string, std::string>{
           {entry_json("a", "3", "0,4"), "not the size of uint8 [3]"},
           {entry_json("a", "4611686018427387905", "0,4", "F32"), "not the size"},
           {entry_json("a", "4294967296,4294967296", "0,4"), "too many elements"},
           {entry_json("a", rank_255, "0,4"), "more than 254"},
           {entry_json("a", "-4", "0,4"), "list of sizes"},
           {entry_json("a", "[4]", "0,4"), "list of sizes"},
           {entry_json("a", "4", "4,0"), "data_offsets"},
           {entry_json("a", "3", "1,4"), "starts at offset 1"},
           {entry_json("a", "3", "0,3"), "header describes"},
           {entry_json("a", "5", "0,5"), "header describes"},
           {a + "," + entry_json("b", "4", "0,4"), "before it end at 4"},
           {a + "," + entry_json("a", "0", "4,4"), "two tensors called \"a\""},
           {a + R"(,"__metadata__":{"k":1})", "map of strings"},
           {R"("a":{"dtype":"U8"})", "lacks"},
           {R"("a":{"x":)" + std::string(1000, '['), "too deeply"},
           {a + ",", "parse error"}}) {
    test::set_file_contents("a.safetensors", safetensors_bytes("{" + members + "}", 4));
    EXPECT_TRUE(exits(2, {"ls", "a.safetensors"}, {"a.safetensors is damaged", cause}));
  }
  test::set_file_contents("a.safetensors", little_endian(UINT64_MAX, 8) + "{}");
  EXPECT_TRUE(exits(2, {"ls", "a.safetensors"}, {"it has 10 bytes"}));
  test::set_file_contents("a.safetensors", little_endian(100'000'001, 8) + "{}");
  std::filesystem::resize_file("a.safetensors", 200'000'000);
  EXPECT_TRUE(exits(2, {"ls", "a.safetensors"}, {"the limit is 100,000,000"}));
}

TEST_F(CommandTest, AnUnknownSafetensorsDTypeCostsOnlyItsOwnTensor) {
  test::set_file_contents(
      "a.safetensors",
      safetensors_bytes(
          "{" + entry_json("a", "4", "0,2", "F4") + "," + entry_json("b", "2", "2,4") + "}", 4));
  EXPECT_TRUE(exits(0, {"ls", "a.safetensors"}, {"unreadable: its dtype \"F4\""}));
  EXPECT_TRUE(exits(2, {"convert", "a.safetensors", "m"}, {"\"a\": its dtype"}));
  EXPECT_TRUE(exits(0, {"convert", "a.safetensors", "m", "--skip-unsupported"}));
  EXPECT_EQ(names_in("m"), Words{"b"});
}

TEST_F(CommandTest, NoDamageToAnNpzFileChangesAValueUnnoticed) {
  write("m", {{"w", tensor<int16_t>({1, 2, 3})}, {"empty", Tensor()}});
  for (const Words& convert :
       {Words{"convert", "m", "a.npz"}, {"convert", "m", "a.npz", "-f", "--compress"}}) {
    ASSERT_TRUE(exits(0, convert));
    const std::string whole = test::file_contents("a.npz");
    const auto disk = std::make_shared<test::SimulatedFileSystem>();
    const auto read_all = [&](const std::string& bytes) -> absl::StatusOr<std::string> {
      disk->put("/a.npz", bytes);
      ReaderOptions options;
      options.file_system = disk;
      TFCKPT_ASSIGN_OR_RETURN(const TensorList file, TensorList::open("/a.npz", options));
      std::string seen;
      for (const LazyTensor& array : file.tensors) {
        TFCKPT_RETURN_IF_ERROR(array.readable);
        seen += array.name + array.type();
        TFCKPT_RETURN_IF_ERROR(drain(array, [&](Bytes chunk) {
          seen.append(chunk.begin(), chunk.end());
          return absl::OkStatus();
        }));
      }
      return seen;
    };
    ASSERT_OK_AND_ASSIGN(const std::string expected, read_all(whole));
    for (size_t at = 0; at < whole.size(); ++at) {
      std::string damaged = whole;
      damaged[at] ^= 2;
      EXPECT_EQ(read_all(damaged).value_or(expected), expected) << "byte " << at;
      EXPECT_ERROR(read_all(whole.substr(0, at)), kDataLoss, "a.npz");
    }
  }
}

TEST_F(CommandTest, ABadNpzMemberIsRefusedWithItsCause) {
  const std::string good = npy_header_bytes(DType::kInt8, 1, {2}) + "xy";
  for (const auto& [member, cause] : std::map<std::string, std::string>{
           {good + "z", "3 bytes of elements"},
           {good.substr(0, 20), "ends in its .npy header"},
           {"not an array", "no .npy array"},
           {"\x93NUMPY" + little_endian(2, 2) + little_endian(1 << 30, 4), "over the limit"},
           {npy_header_bytes(DType::kInt8, 1, {1LL << 40, 1LL << 40}), "too many"},
           {npy_header_bytes(DType::kInt8, 1, {-1}), "garbled"},
           {npy_header_bytes(DType::kString, 0, {1LL << 40}), "the limit is"}}) {
    write_zip("a.npz", {{"bad.npy", member}, {"good.npy", good}});
    EXPECT_TRUE(
        exits(2, {"convert", "a.npz", "m", "--skip-unsupported"}, {"a.npz", "bad.npy", cause}));
    EXPECT_TRUE(exits(0, {"show", "a.npz", "good"}, {"[120 121]"}));
  }
  ASSERT_OK_AND_ASSIGN(const std::string two, test::zip_bytes({{"a.npy", good}, {"b.npy", good}}));
  test::set_file_contents("a.npz", absl::StrReplaceAll(two, {{"b.npy", "a.npy"}}));
  EXPECT_TRUE(exits(1, {"verify", "a.npz"}, {"two tensors called \"a\""}));
}

TEST_F(CommandTest, AZipDirectoryCannotClaimMoreThanTheFileHolds) {
  const std::string array = npy_header_bytes(DType::kInt8, 1, {0});
  write_zip("a.npz", {{"a.npy", array}, {"b.npy", array}}, /*deflate=*/true);
  const std::string whole = test::file_contents("a.npz");
  // The first directory entry's stored size, which its content's size follows.
  const size_t sizes = whole.find("PK\1\2") + 20;
  for (const auto& [offset, cause] : {std::pair{sizes + 7, "claims"}, {sizes + 1, "overlaps"}}) {
    test::set_file_contents("a.npz", whole);
    flip_byte("a.npz", offset);
    EXPECT_TRUE(exits(2, {"ls", "a.npz"}, {"\"a.npy\"", cause}));
  }
}

TEST_F(CommandTest, AnNpzFileOfRelease01OpensWithAControlCharacterInAName) {
  EXPECT_TRUE(exits(0, {"show", test::data_path("npz/release_0.1.npz"), "a\033b"}, {"[1. 1.]"}));
}

TEST_F(CommandTest, TheLibraryReadsWholeTensorsAndBoxesOfEveryFormat) {
  // More than one chunk of the parallel transfer.
  std::vector<int32_t> values(size_t{1100} * 1000);
  std::iota(values.begin(), values.end(), 0);
  write("m", {{"w", Tensor::from_values(values, {1100, 1000}).value()}, {"empty", Tensor()}});
  for (const Words& convert : {Words{"convert", "m", "a.safetensors"},
                               {"convert", "m", "a.npz"},
                               {"convert", "m", "b.npz", "--compress"}}) {
    SCOPED_TRACE(convert[2]);
    ASSERT_TRUE(exits(0, convert));
    ASSERT_OK_AND_ASSIGN(const auto reader, CheckpointReader::open(convert[2]));
    EXPECT_EQ(reader.format_version(), 0);
    EXPECT_OK(reader.verify("empty"));
    std::vector<int32_t> whole(values.size());
    ASSERT_OK(reader.read_into("w", absl::MakeSpan(whole)));
    EXPECT_TRUE(whole == values);
    ASSERT_OK_AND_ASSIGN(const Tensor box, reader.get_tensor("w", {{1098, 7}, {2, 2}}));
    EXPECT_THAT(*box.to_vector<int32_t>(),
                ::testing::ElementsAre(1098007, 1098008, 1099007, 1099008));
  }
  flip_byte("a.npz", 4'300'000);
  EXPECT_ERROR(load_variable("a.npz", "w"), kDataLoss, "a.npz", "w.npy", "CRC-32");
  EXPECT_OK(load_variable("a.npz", "empty"));
}

TEST_F(CommandTest, TheLibraryReadsBoxesOfStringsAndNamesWhatItCannotRead) {
  write_zip("a.npz", {{"s.npy", npy_header_bytes(DType::kString, 1, {2, 2}) + "abcd"},
                      {"notes.txt", "text"}});
  ASSERT_OK_AND_ASSIGN(const auto reader, CheckpointReader::open("a.npz"));
  ASSERT_OK_AND_ASSIGN(const Tensor column, reader.get_tensor("s", {{0, 1}, {2, 1}}));
  EXPECT_THAT(*column.to_vector<std::string>(), ::testing::ElementsAre("b", "d"));
  EXPECT_ERROR(reader.get_tensor("notes.txt"), kUnimplemented, "a.npz", "not an .npy array");
}

TEST_F(CommandTest, ARunNeverTakesAnotherFormatForOneOfItsCheckpoints) {
  train(1);
  ASSERT_TRUE(exits(0, {"convert", "run", "run/m-2.npz"}));
  ASSERT_TRUE(exits(0, {"convert", "run", "run/m-3.safetensors"}));
  std::filesystem::remove("run/checkpoint");
  ASSERT_OK_AND_ASSIGN(const auto checkpoints, list_checkpoints("run"));
  ASSERT_EQ(checkpoints.size(), 1);
  ASSERT_OK_AND_ASSIGN(const auto reader, CheckpointReader::open("run"));
  EXPECT_EQ(reader.prefix(), "run/m-1");
  EXPECT_FALSE(checkpoint_exists("run/m-2.npz"));
  EXPECT_FALSE(checkpoint_exists("run/m-3.safetensors"));
  EXPECT_ERROR(write_meta_graph("run/m-2.npz"), kFailedPrecondition, "m-2.npz");
}

TEST_F(CommandTest, ACheckpointWithTheExtensionOfAnotherFormatStillOpens) {
  write("m.npz", {{"w", Tensor()}});
  std::filesystem::copy_file(fixture("v1_single/model"), "v1.safetensors");
  EXPECT_EQ(CheckpointReader::open("m.npz").value().format_version(), 2);
  EXPECT_EQ(CheckpointReader::open("v1.safetensors").value().format_version(), 1);
}

TEST(FortranOrderTest, EveryWindowSizeGivesRowMajorOrder) {
  const Shape shape = {3, 4, 1, 5};
  std::vector<uint16_t> column_major(60);
  std::iota(column_major.begin(), column_major.end(), 0);
  std::vector<uint16_t> expected;
  expected.reserve(60);
  for (int place = 0; place < 60; ++place) {
    expected.push_back(static_cast<uint16_t>(place / 20 + 3 * (place / 5 % 4) + 12 * (place % 5)));
  }
  const internal::ReadAt read_at = [&](uint64_t offset, MutableBytes out) {
    std::memcpy(out.data(), &column_major[offset / 2], out.size());
    return absl::OkStatus();
  };
  for (uint64_t window = 1; window <= 121; ++window) {
    std::vector<uint16_t> actual(60);
    ASSERT_OK(internal::row_major_stream(read_at, shape, 2, window)
                  ->read({reinterpret_cast<uint8_t*>(actual.data()), 120}));
    EXPECT_EQ(actual, expected) << "window " << window;
  }
}

absl::Status write_output(const std::shared_ptr<FileSystem>& disk, const std::string& path,
                          bool replace) {
  TFCKPT_ASSIGN_OR_RETURN(const auto out, OutputFile::create(*disk, path, replace));
  TFCKPT_RETURN_IF_ERROR(out->append(internal::bytes_of("new")));
  return out->commit();
}

TEST(OutputFileTest, APowerCutLeavesTheOldFileOrTheWholeNewOne) {
  for (const bool replace : {false, true}) {
    const std::string path = replace ? "/a" : "/new/folder/a";
    for (int operation = 0, stopped = 1; stopped; ++operation) {
      for (uint64_t seed = 0; seed < 8; ++seed) {
        const auto disk = std::make_shared<test::SimulatedFileSystem>();
        if (replace) disk->put(path, "old");
        disk->stop_after(operation);
        const bool acknowledged = write_output(disk, path, replace).ok();
        stopped = disk->stopped();
        disk->reboot(seed);
        EXPECT_THAT(disk->get(path).value_or("none"), ::testing::AnyOf("new", acknowledged ? "new"
                                                                              : replace    ? "old"
                                                                                        : "none"))
            << "operation " << operation;
      }
    }
  }
}

TEST(OutputFileTest, DoesNotReplaceAFileThatAppearedMeanwhile) {
  for (const bool links : {true, false}) {
    test::FileSystemFeatures features;
    features.links = links;
    features.max_transfer = 1;
    const auto disk = std::make_shared<test::SimulatedFileSystem>(features);
    {
      ASSERT_OK_AND_ASSIGN(const auto slow, OutputFile::create(*disk, "/a", false));
      ASSERT_OK(write_output(disk, "/a", false));
      EXPECT_ERROR(slow->commit(), kAlreadyExists, "/a");
    }
    EXPECT_EQ(disk->get("/a"), "new");
    EXPECT_EQ(disk->names("/"), Words{"a"});
  }
}

TEST(SafetensorsMappingTest, MapsWhatIsAlignedAndCopiesTheRest) {
  const test::TempDir dir;
  std::string json = "{" + entry_json("a", "1", "0,4", "I32") + "," + entry_json("b", "1", "4,5") +
                     "," + entry_json("c", "1", "5,9", "I32") + "}";
  json.resize(200, ' ');
  test::set_file_contents(dir / "m.safetensors", safetensors_bytes(json, 0) + little_endian(7, 4) +
                                                     "b" + little_endian(9, 4));
  ASSERT_OK_AND_ASSIGN(const auto reader, CheckpointReader::open(dir / "m.safetensors"));
  ASSERT_OK_AND_ASSIGN(const Tensor a, reader.map_tensor("a"));
  EXPECT_EQ(a.values<int32_t>()->front(), 7);
  EXPECT_EQ(reader.map_tensor("b")->bytes().data(), a.bytes().data() + 4);
  EXPECT_EQ(reader.map_tensor("c")->values<int32_t>()->front(), 9);
}

}  // namespace
}  // namespace tfckpt::cli
