// get_checkpoint_state, latest_checkpoint and checkpoint_exists.

#include <cerrno>
#include <optional>
#include <string>
#include <vector>

#include "find/run_folder.h"
#include "locate/directory_contents.h"

namespace tfckpt::test {
namespace {

using LatestTest = RunFolder;

TEST_F(LatestTest, ObeysTheStateFileWithoutAWord) {
  put_steps({1, 2, 3});
  put_state({"m-3", "m-2"});
  EXPECT_EQ(latest(), "/run/m-2");
  EXPECT_EQ(log.text(), "");
  EXPECT_EQ(get_checkpoint_state("run/", {"checkpoint", fs}).value().all_model_checkpoint_paths,
            (std::vector<std::string>{"run/m-3", "run/m-2"}));
}

TEST_F(LatestTest, PrefersTheSameBaseNameBesideTheStateFile) {
  put_steps({1, 2});
  put_checkpoint("/original/m-1");
  for (const char* path :
       {"/old/run/m-1", "/original/m-1", "/content/drive/My Drive/run/m-1", "D:\\x y\\m-1",
        "run\\m-1", "../original/m-1", "./m-1", "gs://bucket/m-1", " m-1 ", "m-1.index",
        "/old/m-1.meta", "m-1.data-00000-of-00001"}) {
    put_state({path});
    EXPECT_EQ(latest(), "/run/m-1") << path;
    EXPECT_EQ(get_checkpoint_state("/run", {"checkpoint", fs}).value().model_checkpoint_path,
              "/run/m-1");
  }
  EXPECT_EQ(log.text(), "");
}

TEST_F(LatestTest, FollowsAPathElsewhereOnlyIfNothingOfItIsHere) {
  put_checkpoint("/other/m-1");
  put_state({"/gone/m-0", "/other/m-1"});
  EXPECT_EQ(latest(), "/other/m-1");
  EXPECT_EQ(internal::read_state(*fs, "/run", "checkpoint").value().all_model_checkpoint_paths,
            (std::vector<std::string>{"m-0", "/other/m-1"}));
  EXPECT_EQ(get_checkpoint_state("/run", {"checkpoint", fs}).value().all_model_checkpoint_paths[0],
            "/gone/m-0");
  fs->put(std::string("/run/m-1") + kData, "half a copy");
  EXPECT_ERROR(latest_status(), kDataLoss, "/run/m-1.index");
}

TEST_F(LatestTest, NamesAreLiteral) {
  put_checkpoint("/run/b-1");
  for (const std::string name : {"y=[abc]-1", "*-1", "?-1", "[", "a\\b-1", "模型 ö-1", "m.index"}) {
    if (test::kWindows && name == "a\\b-1") continue;  // There it names a folder too.
    put_checkpoint("/run/" + name);
    put_state({name});
    EXPECT_EQ(latest(), "/run/" + name);
    EXPECT_TRUE(checkpoint_exists("/run/" + name, fs));
  }
  EXPECT_FALSE(checkpoint_exists("/run/b-*", fs));
  EXPECT_FALSE(checkpoint_exists("/run", fs));
}

TEST_F(LatestTest, ABarePrefixInTheWorkingDirectoryStaysBare) {
  put_checkpoint("/m");
  put_state({"m"}, "/checkpoint");
  EXPECT_EQ(latest_checkpoint("", {"checkpoint", fs}).value(), "m");
  EXPECT_EQ(opened("checkpoint"), "m");
}

TEST_F(LatestTest, FallsBackPastWhatIsMissingOrShortAndSaysSo) {
  put_steps({1, 2, 3, 9});
  put_state({"m-1", "m-2", "m-3"});
  erase_checkpoint("/run/m-3");
  EXPECT_EQ(latest(), "/run/m-2");
  EXPECT_TRUE(warned("m-3.index is missing"));
  fs->put(std::string("/run/m-2") + kData, "short");
  EXPECT_EQ(latest(), "/run/m-1");
  EXPECT_TRUE(warned(std::string("m-2") + kData));
  // A reader reports the damage instead.
  EXPECT_EQ(opened("/run"), "/run/m-2");
}

TEST_F(LatestTest, FallsBackToEarlierStepsBeforeLaterOnes) {
  put_steps({1, 3});
  fs->put("/run/checkpoint",
          "model_checkpoint_path: 'm-2' all_model_checkpoint_paths: ['m-1', 'm-2', 'm-3']");
  EXPECT_EQ(latest(), "/run/m-1");
  put_state({"m-2"});
  EXPECT_EQ(latest(), "/run/m-1");
}

TEST_F(LatestTest, WithoutAUsableStateFileTakesTheHighestWholeStep) {
  put_steps({0, 999, 1000, 2000});
  fs->put("/run/m-2000.index", "");
  fs->put("/run/._m-3000.index", "left by macOS");
  fs->put("/run/faiss-9000.index", "another program's");
  fs->put("/run/train-00000-of-00001", "a data set");
  EXPECT_EQ(latest(), "/run/m-1000");
  EXPECT_TRUE(warned("no state file"));
  EXPECT_ERROR(get_checkpoint_state("/run", {"checkpoint", fs}), kNotFound, "/run/checkpoint");
  for (const std::string& text :
       {std::string(), std::string(80, '\0'), std::string("model_checkpoint_path: \"m-")}) {
    fs->put("/run/checkpoint", text);
    EXPECT_EQ(latest(), "/run/m-1000");
    EXPECT_ERROR(get_checkpoint_state("/run", {"checkpoint", fs}), kDataLoss, "/run/checkpoint");
  }
  EXPECT_TRUE(warned("/run/checkpoint is damaged"));
}

TEST_F(LatestTest, TellsNoCheckpointFromOnlyDamagedOnes) {
  EXPECT_ERROR(latest_status(), kNotFound, "no such directory");
  fs->put("/run/notes", "nothing yet");
  EXPECT_ERROR(latest_status(), kNotFound, "/run");
  put_state({"m-1"});
  EXPECT_ERROR(latest_status(), kNotFound, "\"m-1\"");
  fs->put("/run/checkpoint", "");
  EXPECT_ERROR(latest_status(), kDataLoss, "empty");
  put_state({"m-1"});
  put_steps({1});
  put_checkpoint("/run/another-model-5");
  fs->put("/run/m-1.index", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_ERROR(latest_status(), kDataLoss, "m-1.index", "git lfs pull");
}

TEST_F(LatestTest, FindsFilesThatWereAllRenamedButDoesNotGuessBetweenEquals) {
  put_state({"m-1"});
  put_checkpoint("/run/generator");
  EXPECT_EQ(latest(), "/run/generator");
  EXPECT_TRUE(warned("m-1.index is missing"));
  put_checkpoint("/run/critic");
  EXPECT_ERROR(latest_status(), kFailedPrecondition, "\"generator\"", "\"critic\"");
}

TEST_F(LatestTest, AnotherStateFileNeverLeadsToTheUsualOnesRun) {
  put_steps({5});
  put_state({"m-5"});
  EXPECT_ERROR(latest_checkpoint("/run", {"best", fs}), kNotFound);
  put_state({"best-3"}, "/run/best");
  EXPECT_ERROR(latest_checkpoint("/run", {"best", fs}), kNotFound);
  put_checkpoint("/run/best-2");
  EXPECT_EQ(latest("best"), "/run/best-2");
}

TEST_F(LatestTest, ADirectoryCalledCheckpointIsNoStateFile) {
  put_steps({1});
  fs->put("/run/checkpoint/notes", "");
  EXPECT_EQ(latest(), "/run/m-1");
}

TEST_F(LatestTest, AnErrorThatProvesNothingIsNoReasonToFallBack) {
  put_steps({1, 2});
  put_state({"m-1", "m-2"});
  const int64_t before = fs->operations();
  ASSERT_EQ(latest(), "/run/m-2");
  const int64_t count = fs->operations() - before;
  for (int64_t op = 0; op < count; ++op) {
    for (const int error : {EIO, EACCES}) {
      fs->fail_after(op, error);
      const absl::StatusOr<std::string> prefix = latest_checkpoint("/run", {"checkpoint", fs});
      EXPECT_TRUE(prefix.ok()
                      ? *prefix == "/run/m-2"
                      : !absl::IsNotFound(prefix.status()) && !absl::IsDataLoss(prefix.status()))
          << op << ": " << prefix.status();
    }
  }
}

TEST_F(LatestTest, ATrainerThatPrunesAtAnyMomentNeverLooksLikeDamage) {
  int step = 1;
  put_steps({step});
  put_state({"m-1"});
  const auto save_and_prune = [&] {
    put_steps({++step});
    put_state({"m-" + std::to_string(step)});
    erase_checkpoint("/run/m-" + std::to_string(step - 1));
  };
  for (const bool by_reader : {false, true}) {
    for (int64_t first = 0; first < 12; ++first) {
      for (int64_t second = first + 1; second < 30; ++second) {
        fs->set_hook(
            [&, start = fs->operations()](const FileOperation& op) -> std::optional<Fault> {
              if (op.number == start + first || op.number == start + second) save_and_prune();
              return std::nullopt;
            });
        const int oldest = step;
        const std::string found = by_reader ? opened("/run") : latest();
        ASSERT_EQ(found.substr(0, 7), "/run/m-") << first << ", " << second << ": " << found;
        ASSERT_GE(std::stoi(found.substr(7)), oldest);
      }
    }
  }
  fs->clear_faults();
  EXPECT_EQ(log.text(), "");
}

}  // namespace
}  // namespace tfckpt::test
