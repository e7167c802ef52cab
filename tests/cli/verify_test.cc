#include <atomic>
#include <cmath>
#include <complex>
#include <thread>

#include "cli/command_fixture.h"

namespace tfckpt::cli {
namespace {

TEST_F(CommandTest, VerifyNamesEveryDamagedTensorAndNoOther) {
  const Tensor eight_bytes = tensor<float>({1, 2});
  write("m", {{"a", eight_bytes},
              {"b", eight_bytes},
              {"c", eight_bytes},
              {"d", tensor<std::string>({"text"})}});
  EXPECT_TRUE(exits(0, {"verify", "m"}, {"m: OK (4 tensors"}));
  for (const size_t offset : {0u, 16u, 30u}) flip_byte("m.data-00000-of-00001", offset);
  EXPECT_TRUE(
      exits(1, {"verify", "m"}, {"FAILED (3 of 4", "damaged a: ", "damaged c: ", "damaged d: "}));
  EXPECT_TRUE(exits(1, {"verify", "m", "--json"}, {"\"ok\": false", "\"tensor\": \"c\""}));
}

TEST_F(CommandTest, AShortOrMissingShardStillLists) {
  train(1);
  std::filesystem::resize_file("run/m-1.data-00000-of-00001", 204);
  for (const char* path : {"run/m-1", "run"}) {
    EXPECT_TRUE(exits(0, {"ls", path}, {"2 tensors"}));
    EXPECT_TRUE(exits(0, {"show", path, "global_step"}, {"\n1\n"}));
    EXPECT_TRUE(
        exits(1, {"verify", path}, {"damaged w: ", "m-1.data-00000-of-00001", "204", "408"}));
  }
  std::filesystem::remove("run/m-1.data-00000-of-00001");
  EXPECT_TRUE(exits(0, {"ls", "run/m-1"}, {"2 tensors"}));
  EXPECT_TRUE(exits(1, {"verify", "run/m-1"}, {"damaged w: ", "damaged global_step: "}));
}

TEST_F(CommandTest, VerifyDoesNotFallBackFromADamagedLatest) {
  train(2);
  test::set_file_contents("run/m-2.index", "");
  std::filesystem::copy("run/checkpoint", "run/other_state");
  for (const char* path : {"run", "run/checkpoint", "run/other_state", "run/m-2"}) {
    EXPECT_TRUE(exits(1, {"verify", path}, {"run/m-2: FAILED", "m-2.index"}));
  }
  const std::string state = test::file_contents("run/checkpoint");
  std::filesystem::remove("run/checkpoint");
  EXPECT_TRUE(exits(1, {"verify", "run"}, {"run/m-2: FAILED"}));
  test::set_file_contents("run/checkpoint", state);
  std::filesystem::remove("run/m-2.index");
  for (const char* path : {"run", "run/m-2"}) {
    EXPECT_TRUE(exits(1, {"verify", path}, {"run/m-2: FAILED"}));
  }
}

TEST_F(CommandTest, VerifyAllReportsEachMissingCheckpointInItsPlace) {
  train(4);
  std::filesystem::remove("run/m-1.index");
  std::filesystem::remove("run/m-3.data-00000-of-00001");
  EXPECT_TRUE(exits(1, {"verify", "run", "--all"}));
  EXPECT_THAT(out_, ::testing::ContainsRegex(
                        "m-1: FAILED\n.*m-1.index.*\nrun/m-2: OK.*\nrun/m-3: FAILED .2 of 2"));
}

TEST_F(CommandTest, VerifyDoesNotTakePruningForDamage) {
  const std::vector<float> weights(100);
  SaverOptions options;
  options.max_to_keep = 1;
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(Variables().add("w", weights), "run/m", options));
  ASSERT_OK(saver.save(0));
  std::atomic<bool> training = true;
  std::thread trainer([&] {
    for (int step = 1; step <= 60; ++step) EXPECT_OK(saver.save(step));
    training = false;
  });
  do {
    EXPECT_TRUE(exits(0, {"verify", "run"}));
    EXPECT_TRUE(exits(0, {"verify", "run", "--all"}));
  } while (training && !HasFailure());
  trainer.join();
}

TEST_F(CommandTest, VerifyChecksAWholeRunAndItsStateFile) {
  train(3);
  EXPECT_TRUE(exits(0, {"verify", "run", "--all"}, {"m-1: OK", "m-2: OK", "m-3: OK"}));
  flip_byte("run/m-2.data-00000-of-00001", 100);
  EXPECT_TRUE(exits(0, {"verify", "run"}));
  EXPECT_TRUE(exits(1, {"verify", "run", "--all"}, {"m-1: OK", "m-2: FAILED", "m-3: OK"}));
  test::set_file_contents("run/checkpoint", std::string(80, '\0'));
  EXPECT_TRUE(exits(1, {"verify", "run"}, {"run/checkpoint: FAILED", "m-3: OK"}));
}

TEST_F(CommandTest, VerifyLooksForNonFiniteValuesOnRequest) {
  write("m", {{"huge", tensor<std::complex<double>>({{1.7e308, 1.7e308}})},
              {"w", tensor<float>({1, NAN, NAN, INFINITY})},
              {"z", tensor<std::complex<float>>({{1, NAN}})}});
  EXPECT_TRUE(exits(0, {"verify", "m"}));
  EXPECT_TRUE(exits(1, {"verify", "m", "--finite"},
                    {"2 of 3", "non-finite w: 2 NaN and 1 infinite of 4", "non-finite z: "}));
}

TEST_F(CommandTest, VerifyTellsAMistakenPathFromDamage) {
  std::filesystem::create_directory("empty");
  EXPECT_TRUE(exits(2, {"verify", "nothing"}, {"nothing"}));
  EXPECT_TRUE(exits(2, {"verify", "nothing.npz"}, {"nothing.npz"}));
  EXPECT_TRUE(exits(2, {"verify", "empty"}, {"empty"}));
  EXPECT_TRUE(exits(2, {"verify", "empty", "--all"}, {"empty"}));
}

TEST_F(CommandTest, SaysWhatAFileReallyIs) {
  for (const char* path : {"m.index", "m.safetensors", "m.npz"}) {
    for (const auto& [content, kind] : std::map<std::string, std::string>{
             {"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"},
             {"<!DOCTYPE html>\n<html></html>", "HTML"},
             {"\x89HDF\r\n\x1a\n" + std::string(99, '\0'), "HDF5"}}) {
      test::set_file_contents(path, content);
      EXPECT_TRUE(exits(2, {"ls", path}, {path, kind}));
      EXPECT_TRUE(exits(1, {"verify", path}, {path, kind}));
    }
  }
}

}  // namespace
}  // namespace tfckpt::cli
