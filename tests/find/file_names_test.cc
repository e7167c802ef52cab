#include "checkpoint/file_names.h"

#include <optional>
#include <string>

#include "support/testing.h"

namespace tfckpt::test {
namespace {

using internal::CheckpointFile;

TEST(FileNamesTest, EachFileGivesBackItsPrefix) {
  for (const std::string prefix : {"m", "", "a.index", "run/m.ckpt-7", "m.data-00000-of-00001"}) {
    for (const std::string& name :
         {internal::index_path(prefix), internal::meta_path(prefix),
          internal::shard_path(prefix, 3, 4), internal::shard_path(prefix, 100000, 123456)}) {
      EXPECT_EQ(internal::parse_checkpoint_file(name).value().prefix, prefix);
    }
  }
  const CheckpointFile shard = internal::parse_checkpoint_file("m-5-00001-of-00002").value();
  EXPECT_EQ(shard.kind, CheckpointFile::kV1Shard);
  EXPECT_EQ(shard.prefix,
            "m-5-?????"
            "-of-00002");
  EXPECT_EQ(internal::meta_path(shard.prefix), "m-5.meta");
}

// Pruning deletes by these names, so a near miss must not count.
TEST(FileNamesTest, NearMissesBelongToNoCheckpoint) {
  for (const char* name :
       {"m", "index", "m.index.bak", "m.data-0-of-1", "m.data-00001-of-00001",
        "m.data-000000-of-00001", "m.data-00000-of-00001 (1)", "m.data-00000-of-99999999999",
        "m.data-00000-of-00001.tempstate123", "00000-of-00001"}) {
    EXPECT_FALSE(internal::parse_checkpoint_file(name)) << name;
  }
}

TEST(FileNamesTest, SplitsOffOnlyANumberThatEndsTheName) {
  const auto split = [](const char* name) {
    const internal::NumberedName parts = internal::split_number(name);
    return parts.stem + "|" + (parts.number ? std::to_string(*parts.number) : "");
  };
  EXPECT_EQ(split("model.ckpt-00000300"), "model.ckpt|300");
  EXPECT_EQ(split("resnet-50-7"), "resnet-50|7");
  EXPECT_EQ(split("m-5-?????"
                  "-of-00002"),
            "m|5");
  EXPECT_EQ(split("-100"), "|100");
  for (const char* name : {"m", "m-", "m7", "7", "m-+7", "m- 7", "m-99999999999999999999"}) {
    EXPECT_EQ(split(name), name + std::string("|"));
  }
}

}  // namespace
}  // namespace tfckpt::test
