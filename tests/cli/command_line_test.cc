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
