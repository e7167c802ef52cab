// Checkpoint files that are half downloaded, mixed up, rotten, or something else entirely.

#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "faults/folder_test.h"
#include "support/simulated_file_system.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/checkpoint_state.h"

namespace tfckpt::test {
namespace {

using ::testing::AnyOf;
using ::testing::HasSubstr;
using DamagedFilesTest = FolderTest;

TEST_F(DamagedFilesTest, AFileThatIsSomethingElseIsCalledByItsName) {
  train(1, 1);
  const std::string pointer =
      "version https://git-lfs.github.com/spec/v1\noid sha256:" + std::string(64, 'a') +
      "\nsize 440425712\n";
  const std::string page = "<!DOCTYPE html>\n<html><head><title>Sign in</title></head></html>\n";
  for (const std::string& path : {index(1), shard(1)}) {
    const std::string original = file_contents(path);
    set_file_contents(path, pointer);
    EXPECT_ERROR(stored_version(nullptr, in("m-1")), kDataLoss, path, "Git LFS", "git lfs pull");
    set_file_contents(path, page);
    EXPECT_ERROR(stored_version(nullptr, in("m-1")), kDataLoss, path, "HTML");
    set_file_contents(path, original);
  }
  const std::pair<std::string, std::string> others[] = {{"\x89HDF\r\n\x1a\n", "HDF5"},
                                                        {"PK\x03\x04", "zip"}};
  for (const auto& [signature, name] : others) {
    set_file_contents(temp_ / "model.bin", signature + std::string(200, '\1'));
    EXPECT_ERROR(CheckpointReader::open(temp_ / "model.bin"), kDataLoss, "model.bin", name);
  }
}

TEST_F(DamagedFilesTest, AShortShardStillGivesWhatItHolds) {
  train(1, 1);
  const uintmax_t size = std::filesystem::file_size(shard(1));
  std::filesystem::resize_file(shard(1), size / 2);
  ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, CheckpointReader::open(run_));
  EXPECT_EQ(reader.tensors().size(), 4);
  EXPECT_OK(reader.get_tensor("backbone"));
  EXPECT_ERROR(reader.get_tensor("weights"), kDataLoss, shard(1), "weights",
               std::to_string(size / 2));
  EXPECT_ERROR(reader.verify("weights"), kDataLoss, "weights");
  EXPECT_THAT(reader.get_tensor("weights").status().ToString(),
              AnyOf(HasSubstr(std::to_string(size)), HasSubstr(std::to_string(size - 8))));
}

TEST_F(DamagedFilesTest, AMissingShardOrEmptyIndexIsNamed) {
  train(1, 1);
  std::filesystem::remove(shard(1));
  ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, CheckpointReader::open(run_));
  EXPECT_TRUE(reader.has_tensor("weights"));
  EXPECT_ERROR(reader.get_tensor("weights"), kDataLoss, shard(1), "weights");
  EXPECT_ERROR(latest_checkpoint(run_), kDataLoss, "m-1");
  set_file_contents(index(1), "");
  EXPECT_ERROR(CheckpointReader::open(run_), kDataLoss, index(1));
}

TEST_F(DamagedFilesTest, DataWithoutItsIndexNamesTheFileToFetch) {
  train(1, 1);
  std::filesystem::remove(index(1));
  for (const std::string& path : {in("m-1"), shard(1)}) {
    EXPECT_THAT(CheckpointReader::open(path).status().ToString(), HasSubstr("m-1.index"));
  }
}

TEST_F(DamagedFilesTest, ResumingPassesOverEveryKindOfDamageAndKeepsTheEvidence) {
  namespace files = std::filesystem;
  const auto copy = [](const std::string& from, const std::string& to) {
    set_file_contents(to, file_contents(from));
  };
  const std::function<void()> kinds[] = {
      [&] { flip_byte(shard(3), 0); },
      [&] { flip_byte(shard(3), 800); },
      [&] { flip_byte(index(3), 20); },
      [&] { files::resize_file(shard(3), 500); },
      [&] { files::resize_file(index(3), 100); },
      [&] { files::resize_file(index(3), 0); },
      [&] { files::remove(shard(3)); },
      [&] { files::remove(index(3)); },
      [&] { files::rename(shard(3), shard(3) + ".crdownload"); },
      [&] { set_file_contents(shard(3), std::string(files::file_size(shard(3)), '\0')); },
      [&] { copy(shard(2), shard(3)); },
      [&] { copy(index(2), index(3)); },
      [&] { copy(shard(3), index(3)); },
      [&] {
        files::remove(shard(3));
        if (!kWindows) files::create_symlink("/gone", shard(3));
      },
  };
  for (const auto& damage : kinds) {
    SCOPED_TRACE(&damage - kinds);
    trainer_.stop();
    files::remove_all(run_);
    trainer_.options.max_to_keep = 2;
    train(1, 3);
    damage();
    std::vector<std::string> evidence;
    for (const std::string& name : visible_files(run_)) {
      if (name.rfind("m-3", 0) == 0) evidence.push_back(name);
    }

    ASSERT_OK_AND_ASSIGN(const RestoreReport report, trainer_.start());
    EXPECT_EQ(trainer_.model().version(), "2");
    ASSERT_EQ(report.skipped.size(), 1);
    EXPECT_EQ(report.skipped[0].prefix, in("m-3"));
    EXPECT_THAT(report.skipped[0].status.ToString(), HasSubstr(in("m-3")));

    // It takes no slot, so the last good one is still there after the next save.
    ASSERT_OK(trainer_.save(4));
    EXPECT_THAT(held(), AnyOf("2 [3!] 4*", "2 4*"));
    EXPECT_THAT(visible_files(run_), ::testing::IsSupersetOf(evidence));
  }
}

TEST(BitRotTest, NoChangedByteOrTruncationGivesWrongValues) {
  const auto fs = std::make_shared<SimulatedFileSystem>();
  Trainer trainer(fs, "/run/m", SavePath::kSync, 16);
  ASSERT_OK(trainer.start());
  ASSERT_OK(trainer.save(1));
  for (const std::string path : {"/run/m-1.index", "/run/m-1.data-00000-of-00001"}) {
    const std::string original = fs->get(path).value_or("");
    ASSERT_GT(original.size(), 100);
    for (size_t at = 0; at < original.size(); ++at) {
      std::string flipped = original;
      flipped[at] = static_cast<char>(flipped[at] ^ (1 << (at % 8)));
      for (const std::string& bytes : {flipped, original.substr(0, at)}) {
        fs->put(path, bytes);
        const absl::StatusOr<std::string> version = stored_version(fs, "/run/m-1");
        // An index has bytes that no reader looks at.
        if (version.ok() && path == "/run/m-1.index") {
          EXPECT_EQ(*version, "1") << "byte " << at;
        } else {
          EXPECT_ERROR(version, kDataLoss, path) << "byte " << at;
        }
      }
    }
    fs->put(path, original);
  }
}

TEST_F(DamagedFilesTest, ADamagedFrozenShardIsNotHandedOn) {
  Trainer trainer(nullptr, in("m"), SavePath::kFrozen);
  ASSERT_OK(trainer.start());
  ASSERT_OK(trainer.train(1, 2));
  const std::string frozen = in("m-2.data-00000-of-00002");
  ASSERT_EQ(posix_file_system()->stat(frozen).value().links, 2U);
  flip_byte(frozen, 10);
  ASSERT_OK(trainer.save(3));
  EXPECT_EQ(held(), "1! 2! 3*");
}

TEST_F(DamagedFilesTest, FilesThatAreNotOursAreNeverDeleted) {
  trainer_.options.max_to_keep = 1;
  train(1, 1);
  const std::vector<std::string> others = {"m-1.index.bak",
                                           "m-1.txt",
                                           "m-1.data-00000-of-00001 (copy)",
                                           "m-10.index",
                                           "m-best.index",
                                           "m-best.data-00000-of-00001",
                                           "m-1x.index",
                                           "checkpoint~",
                                           "m-0.data-00000-of-00001",
                                           "notes.tmp",
                                           "other-1.index.tfckpt-tmp-0123456789abcdef"};
  for (const std::string& name : others) set_file_contents(in(name), "somebody's");
  std::filesystem::create_directory(in("m-1_temp"));
  train(2, 3);
  for (const std::string& name : others) EXPECT_TRUE(std::filesystem::exists(in(name))) << name;
  EXPECT_EQ(visible_files(run_).size(), others.size() + 4);
}

TEST_F(DamagedFilesTest, ARenamedCheckpointOpensAndKnowsItsStep) {
  train(7, 7);
  std::filesystem::rename(index(7), in("best-1.index"));
  std::filesystem::rename(shard(7), in("best-1.data-00000-of-00001"));
  EXPECT_EQ(text_of(stored_version(nullptr, in("best-1"))), "7");
  EXPECT_ERROR(CheckpointReader::open(in("m-7")), kNotFound, "best-1");
  EXPECT_THAT(resume(), HasSubstr("m-7"));
}

TEST(ReaderRaceTest, AReaderKeepsItsValuesOrIsToldToRetry) {
  const LogCapture log;
  // The trainer gets its turn before each operation of the reader.
  for (const bool replace : {false, true}) {
    for (const char* path : {"/run", "/run/m-1"}) {
      for (int count = 0;; ++count) {
        const auto fs = std::make_shared<SimulatedFileSystem>();
        Trainer trainer(fs, "/run/m");
        trainer.options.max_to_keep = 1;
        ASSERT_OK(trainer.start());
        ASSERT_OK(trainer.save(1));
        std::string raced;
        fs->set_hook([&, turn = fs->operations() + count](const FileOperation& operation) {
          if (operation.number == turn) {
            raced = operation.to_string();
            // Saving twice brings the first shard count back.
            EXPECT_OK(replace ? trainer.save(1, 1) : trainer.save(2));
            EXPECT_OK(replace ? trainer.save(1, 2) : trainer.save(3));
          }
          return std::nullopt;
        });
        const absl::StatusOr<std::string> version = stored_version(fs, path);
        if (raced.empty()) break;
        SCOPED_TRACE(std::string(path) + " before " + raced);
        if (version.ok()) {
          EXPECT_THAT(*version, AnyOf("1", "1''", "3"));
        } else if (!absl::IsNotFound(version.status()) || replace || path == std::string("/run")) {
          EXPECT_ERROR(version, kAborted);
        }
      }
    }
  }
}

}  // namespace
}  // namespace tfckpt::test
