// How Windows spells paths, and what a run makes of them.

#include <algorithm>
#include <filesystem>

#include "io/files.h"
#include "io/path.h"
#include "os/windows/files.h"
#include "support/testing.h"
#include "tfckpt/tfckpt.h"

namespace tfckpt::internal {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(WindowsPathTest, SplitsAtEitherSlashButNotInsideARoot) {
  const struct {
    const char* path;
    const char* directory;
    const char* base;
  } cases[] = {
      {R"(run\a/m)", R"(run\a)", "m"},
      {R"(C:\m)", R"(C:\)", "m"},
      {"C:/", "C:/", ""},
      {"C:m", "C:", "m"},
      {R"(\m)", R"(\)", "m"},
      {R"(\\host\share)", R"(\\host\share)", ""},
      {"//host/share/m", "//host/share/", "m"},
      {R"(\\?\C:\m)", R"(\\?\C:\)", "m"},
      {R"(\\?\UNC\host\share)", R"(\\?\UNC\host\share)", ""},
      {R"(s3://bucket/a\m)", "s3://bucket", R"(a\m)"},
  };
  for (const auto& [path, directory, base] : cases) {
    EXPECT_EQ(directory_name(path), directory);
    EXPECT_EQ(base_name(path), base) << path;
  }
  EXPECT_EQ(join_path("C:", "m"), "C:m");
  EXPECT_EQ(join_path(R"(C:\run\)", "m"), R"(C:\run\m)");
  EXPECT_EQ(join_path("run", R"(D:\m)"), R"(D:\m)");
}

TEST(WindowsPathTest, EverySpellingHasOneLongFormAndOnePlainForm) {
  const struct {
    const char* path;
    const wchar_t* system;
    const char* plain;
  } cases[] = {
      {R"(C:/a//b\..\c\)", LR"(\\?\C:\a\c)", "C:/a/c"},
      {"C:/", LR"(\\?\C:\)", "C:/"},
      {R"(\\?\C:\a/b)", LR"(\\?\C:\a\b)", "C:/a/b"},
      {R"(\\.\C:\a)", LR"(\\?\C:\a)", "C:/a"},
      {R"(\\host\share)", LR"(\\?\UNC\host\share\)", "//host/share/"},
      {"//host/share/a/./b", LR"(\\?\UNC\host\share\a\b)", "//host/share/a/b"},
      {R"(\\?\UNC\host\share\a)", LR"(\\?\UNC\host\share\a)", "//host/share/a"},
      {R"(\\?\Volume{1}\a)", LR"(\\?\Volume{1}\a)", "//?/Volume{1}/a"},
  };
  for (const auto& [path, system, plain] : cases) {
    EXPECT_EQ(os::system_path(path, os::NameUse::kMake).value(), system);
    EXPECT_EQ(os::plain_path(system), plain);
  }
}

class WindowsRunTest : public ::testing::Test {
 protected:
  WindowsRunTest() { variables_.add("w", weights_); }

  absl::Status save(PathView prefix, int64_t step, const SaverOptions& options = {}) {
    TFCKPT_ASSIGN_OR_RETURN(Saver saver, Saver::open(variables_, prefix, options));
    weights_[0] = static_cast<float>(step);
    return saver.save(step).status();
  }

  int64_t resumed_step(PathView prefix) {
    weights_[0] = 0;
    Saver::open(variables_, prefix).value().restore_latest().value();
    return static_cast<int64_t>(weights_[0]);
  }

  test::TempDir dir_;
  FileSystem& fs_ = *posix_file_system();
  std::vector<float> weights_ = {0, 1};
  Variables variables_;
};

TEST_F(WindowsRunTest, NamesThatWindowsCannotHoldAreRefusedWithTheCause) {
  for (const auto& [name, cause] : {std::pair{"12:30", "none of < > :"},
                                    {"a?", "none of < > :"},
                                    {"a\nb", "control character"},
                                    {"run.", "end in a dot"},
                                    {"run ", "or a space"},
                                    {"Aux", "device"},
                                    {"com1.d", "device"}}) {
    EXPECT_ERROR(save(dir_ / name + "/m", 1), kInvalidArgument, cause);
    EXPECT_ERROR(fs_.create(dir_ / name), kInvalidArgument, cause);
    EXPECT_ERROR(fs_.open(dir_ / name), kNotFound, cause);
  }
  EXPECT_ERROR(save(dir_ / "m:1", 1), kInvalidArgument, "none of < > :");
  EXPECT_ERROR(save(dir_ / "caf\xe9/m", 1), kInvalidArgument, "not UTF-8", "manifest");
  EXPECT_ERROR(save("%TEMP%\\run\\m", 1), kInvalidArgument, "only a shell expands");
  EXPECT_ERROR(save("none://bucket/run\\m", 1), kInvalidArgument, "backslash");
  EXPECT_EQ(test::visible_files(dir_.path()).size(), 0U);
  EXPECT_OK(save(dir_ / "auxiliary/com10", 1));
}

TEST_F(WindowsRunTest, ALongPathInAnyScriptIsOneRunInEverySpelling) {
  const std::string folder =
      dir_ / "模型 é 😀/" + std::string(200, 'a') + "/" + std::string(200, 'b');
  std::string backslashes = fs_.absolute(folder + "/m").value();
  std::replace(backslashes.begin(), backslashes.end(), '/', '\\');
  ASSERT_OK(save(folder + "/m", 1));
  ASSERT_OK(save(backslashes, 2));
  ASSERT_OK(save(R"(\\?\)" + backslashes, 3));
  ASSERT_OK(save(std::filesystem::u8path(backslashes), 4));
  EXPECT_EQ(resumed_step(folder + "/m"), 4);
  EXPECT_EQ(get_checkpoint_state(folder + "\\").value().all_model_checkpoint_paths.size(), 4U);
  EXPECT_THAT(fs_.list(dir_.path()).value(), Contains("模型 é 😀"));
  EXPECT_TRUE(std::filesystem::exists(std::filesystem::u8path(dir_.path()) /
                                      L"\u6a21\u578b \u00e9 \U0001F600"));
  EXPECT_OK(remove_tree(fs_, dir_ / "模型 é 😀"));
}

TEST_F(WindowsRunTest, AStateFileHasNoBackslashesOrCarriageReturns) {
  SaverOptions options;
  options.save_relative_paths = false;
  ASSERT_OK(save(dir_.path() + "\\run\\m", 1, options));
  const std::string text = read_file(fs_, dir_ / "run/checkpoint", 10'000).value();
  EXPECT_THAT(text, HasSubstr("/run/m-1\"\n"));
  EXPECT_THAT(text, Not(HasSubstr("\\\\")));
  EXPECT_THAT(text, Not(HasSubstr("\r")));
}

TEST_F(WindowsRunTest, ANameInAnotherCaseChangesNothingOfARun) {
  ASSERT_OK(save(dir_ / "modèle", 1));
  const std::vector<std::string> before = test::visible_files(dir_.path());
  SaverOptions beside;
  beside.latest_filename = "other";
  EXPECT_ERROR(save(dir_ / "MODÈLE", 1, beside), kFailedPrecondition, "from \"modèle\"", "case");
  beside.latest_filename = "Checkpoint";
  EXPECT_ERROR(save(dir_ / "modèle", 2, beside), kFailedPrecondition, "from \"checkpoint\"");
  EXPECT_ERROR(pin_checkpoint(dir_ / "Modèle-1"), kFailedPrecondition, "case");
  EXPECT_ERROR(rewind_to_checkpoint(dir_ / "Modèle-1"), kFailedPrecondition, "case");
  absl::StatusOr<CheckpointWriter> writer = CheckpointWriter::open(dir_ / "Modèle-1");
  EXPECT_FALSE(writer.ok() && writer->finish().ok());
  EXPECT_EQ(test::visible_files(dir_.path()), before);
  EXPECT_EQ(resumed_step(dir_ / "modèle"), 1);

  ASSERT_OK_AND_ASSIGN(const Saver first, Saver::open(variables_, dir_ / "a/m"));
  beside.latest_filename = "other";
  EXPECT_ERROR(save(dir_ / "A/M", 1, beside), kFailedPrecondition, "another Saver");
}

TEST_F(WindowsRunTest, AnExportDoesNotOverwriteAModelInAnotherCase) {
  ASSERT_OK(write_new_file(fs_, dir_ / "Model.safetensors", "theirs"));
  EXPECT_ERROR(export_safetensors(variables_, dir_.path()), kFailedPrecondition, "case");
  EXPECT_EQ(read_file(fs_, dir_ / "Model.safetensors", 10).value(), "theirs");
}

TEST_F(WindowsRunTest, AReaderSurvivesPruning) {
  SaverOptions options;
  options.max_to_keep = 1;
  ASSERT_OK(save(dir_ / "m", 1, options));
  ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, CheckpointReader::open(dir_ / "m-1"));
  const test::LogCapture log;
  ASSERT_OK(save(dir_ / "m", 2, options));
  EXPECT_ERROR(fs_.stat(dir_ / "m-1.data-00000-of-00001"), kNotFound, "m-1");
  EXPECT_THAT(log.text(), Not(HasSubstr("tidying")));
  EXPECT_OK(reader.get_tensor("w"));
}

TEST_F(WindowsRunTest, ACheckpointThatAnotherProgramHoldsIsPrunedByALaterSave) {
  SaverOptions options;
  options.max_to_keep = 1;
  ASSERT_OK(save(dir_ / "m", 1, options));
  const std::string data = dir_ / "m-1.data-00000-of-00001";
  os::Handle held = os::open_handle(os::system_path(data, os::NameUse::kFind).value(),
                                    {GENERIC_READ, 0, OPEN_EXISTING, FILE_SHARE_READ});
  const test::LogCapture log;
  ASSERT_OK(save(dir_ / "m", 2, options));
  EXPECT_THAT(log.text(), HasSubstr("close the program that has it open"));
  ASSERT_OK(save(dir_ / "m", 3, options));
  EXPECT_ERROR(fs_.stat(dir_ / "m-2.data-00000-of-00001"), kNotFound, "m-2");
  held.close();
  ASSERT_OK(save(dir_ / "m", 4, options));
  EXPECT_THAT(test::visible_files(dir_.path()),
              ::testing::ElementsAre("checkpoint", "m-4.data-00000-of-00001", "m-4.index"));
}

}  // namespace
}  // namespace tfckpt::internal
