#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "cli/command_fixture.h"
#include "cli/commands.h"
#include "cli/figures.h"
#include "cli/text.h"
#include "tfckpt/version.h"

namespace tfckpt::cli {
namespace {

TEST_F(CommandTest, PrintsItsVersion) {
  EXPECT_EQ(call({"--version"}), 0);
  EXPECT_EQ(out_, "tfckpt " TFCKPT_VERSION_STRING "\n");
}

TEST_F(CommandTest, EveryCommandHasHelpWithExamplesThatParse) {
  for (const auto& command : all_commands()) {
    const Usage usage = command->usage();
    EXPECT_TRUE(exits(0, {"--help"}, {"  " + usage.name + " "}));
    EXPECT_TRUE(exits(0, {usage.name, "--help"}, {"Examples:\n", "  tfckpt " + usage.name + " "}));
    for (const Usage::Example& example : usage.examples) {
      const std::string before_shell =
          example.arguments.substr(0, example.arguments.find_first_of("|>"));
      EXPECT_OK(
          usage.parse(absl::StrSplit(before_shell, absl::ByAnyChar(" \\\n'"), absl::SkipEmpty())))
          << example.arguments;
    }
  }
}

TEST_F(CommandTest, EveryOptionCompletesAndIsInTheManPage) {
  ASSERT_EQ(call({"--man"}), 0);
  const std::string page = absl::StrReplaceAll(out_, {{"\\-", "-"}});
  for (const auto& command : all_commands()) {
    const Usage usage = command->usage();
    EXPECT_THAT(page, ::testing::HasSubstr(usage.synopsis()));
    EXPECT_TRUE(exits(0, {"--complete", "tfckpt "}, {usage.name + "\t" + usage.summary}));
    for (const Parameter& parameter : usage.parameters) {
      EXPECT_THAT(page, ::testing::HasSubstr(parameter.term()));
      if (!parameter.is_option()) continue;
      const std::string name = parameter.names.substr(parameter.names.rfind(',') + 1);
      EXPECT_TRUE(exits(0, {"--complete", "tfckpt " + usage.name + " -"}, {name + "\t"}));
    }
  }
}

TEST_F(CommandTest, PathsCompleteToCheckpointsAndDirectories) {
  train(2);
  std::filesystem::rename("run", "my run");
  for (const char* name : {"w.npz", "notes.txt"}) test::set_file_contents(name, "");
  if (!test::kWindows) test::set_file_contents("a\nb.npz", "");
  for (const auto& [line, expected] : std::vector<std::pair<std::string, std::string>>{
           {"ls ", "my run/\nw.npz\n"},
           {"ls --depth 2 my\\ run/", "my run/m-1\nmy run/m-2\n"},
           {"diff w.npz 'my run/m-2", "my run/m-2\n"},
           {"ls \"my run\"/m-2.i", "my run/m-2.index\n"},
           {"history ", "my run/\n"},
           {"copy a b --rename-file n", "notes.txt\n"},
           {"average out a b w", "w.npz\n"},
           {"inspect --file_name=w", "--file_name=w.npz\n"},
           {"ls --depth ", ""},
           {"show w.npz w", ""},
           {"ls -- --tr", ""},
           {"ls missing/", ""},
           {"nonsense ", ""}}) {
    EXPECT_EQ(call({"--complete", "tfckpt " + line}), 0);
    EXPECT_EQ(out_, expected) << line;
  }
  EXPECT_EQ(call({"--complete", "tfckpt inspect --file_name=my\\ r", "zsh", "my\\ r"}), 0);
  EXPECT_EQ(out_, "my run/\n");
  EXPECT_EQ(call({"--complete", "tfckpt inspect --file_name=my\\", "bash", "my\\"}), 0);
  EXPECT_EQ(out_, "my\\ run/\n");
}

TEST_F(CommandTest, MistakesInTheCommandLineExitWith2) {
  const std::string basic = fixture("basic");
  EXPECT_TRUE(exits(2, {}, {"no command given", "ls, show"}));
  EXPECT_TRUE(exits(2, {"list"}, {"\"list\" is not a command"}));
  EXPECT_TRUE(exits(2, {"ls"}, {"PATH is required", "`tfckpt ls --help`"}));
  EXPECT_TRUE(exits(2, {"ls", basic, "--tre"}, {"--tre"}));
  EXPECT_TRUE(exits(2, {"ls", basic, "--depth", "deep"}, {"--depth", "\"deep\""}));
  EXPECT_TRUE(exits(2, {"diff", basic, basic, "--atol", "-1"}, {"--atol", "\"-1\""}));
  EXPECT_TRUE(exits(2, {"diff", basic, basic, basic}, {"not expected"}));
  EXPECT_TRUE(exits(2, {"copy", basic, "out", "--force=false"}, {"force"}));
}

TEST_F(CommandTest, InspectTakesItsFlagsInEverySpelling) {
  const std::string path = fixture("basic/model");
  const std::string file_name = "--file_name=" + path;
  for (const auto& [words, expected] : std::vector<std::pair<Words, std::string>>{
           {{"inspect", file_name}, "default"},
           {{"inspect", "--tensor_name=", file_name, "--all_tensors=False"}, "default"},
           {{"inspect", "--file_name", path, "--all_tensors", "--tensor_name", ""}, "all_tensors"},
           {{"inspect", "--all_tensors", "True", file_name}, "all_tensors"},
           {{"inspect", "--all_tensors", path}, "all_tensors"},
           {{"inspect", path, "--all_tensor_names=true", "--printoptions"}, "all_tensor_names"},
           {{"inspect", "--printoptions", "edgeitems=1", "sign=-", file_name,
             "--tensor_name=weights"},
            "tensor_name"},
           {{"inspect", file_name, "--count_exclude_pattern=step|label"}, "exclude"}}) {
    EXPECT_TRUE(exits(0, words));
    EXPECT_EQ(out_, test::file_contents(fixture("basic/inspect_" + expected + ".txt"))) << words[1];
  }
  EXPECT_TRUE(exits(2, {"inspect"}, {"--file_name"}));
  EXPECT_TRUE(exits(2, {"inspect", file_name, "--tensor_name=nope"}, {"\"nope\""}));
  EXPECT_TRUE(
      exits(2, {"inspect", file_name, "--printoptions", "colour=red"}, {"colour", "precision"}));
  EXPECT_TRUE(exits(2, {"inspect", file_name, "--all_tensors", "--printoptions", "precision=-1"},
                    {"precision"}));
}

TEST(TextTest, EscapesControlsAndWhatIsNotUtf8) {
  EXPECT_EQ(printable("é层🙂 \t\x1b\x7f\xc2\x9b"), "é层🙂 \\t\\x1b\\x7f\\u009b");
  EXPECT_EQ(internal::escape_invalid_utf8("\xc0\xaf|\xed\xa0\x80|\xe2\x82"),
            "\\xc0\\xaf|\\xed\\xa0\\x80|\\xe2\\x82");
}

TEST(TextTest, SizesTakeTheUnitThatTheyRoundTo) {
  EXPECT_EQ(format_bytes(1023), "1023 B");
  EXPECT_EQ(format_bytes((1 << 20) - 1), "1.0 MiB");
  EXPECT_EQ(format_bytes(UINT64_MAX), "16.0 EiB");
  EXPECT_EQ(format_count(1234567), "1,234,567");
}

}  // namespace
}  // namespace tfckpt::cli
