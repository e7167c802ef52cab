#include "format/run/state_file.h"

#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "support/testing.h"

namespace tfckpt::test {
namespace {

using internal::parse_state_file;
using internal::print_state_file;

constexpr char kStateText[] =
    "model_checkpoint_path: \"m-2\"\n"
    "all_model_checkpoint_paths: \"m-1\"\n"
    "all_model_checkpoint_paths: \"m-2\"\n"
    "all_model_checkpoint_timestamps: 1.5\n"
    "all_model_checkpoint_timestamps: 1798178938.1234567\n"
    "last_preserved_timestamp: 0.25\n";

// The state as we would print it, or the error.
std::string reprinted(std::string_view text) {
  const absl::StatusOr<CheckpointState> state = parse_state_file(text);
  return state.ok() ? print_state_file(*state) : state.status().ToString();
}

std::string newest_in(const std::string& value) {
  const absl::StatusOr<CheckpointState> state = parse_state_file("model_checkpoint_path: " + value);
  return state.ok() ? state->model_checkpoint_path : state.status().ToString();
}

std::string widened(std::u16string_view text, size_t width, bool big_endian) {
  std::string bytes;
  for (const uint32_t unit : text) {
    for (size_t i = 0; i < width; ++i) {
      bytes.push_back(static_cast<char>(unit >> 8 * (big_endian ? width - 1 - i : i)));
    }
  }
  return bytes;
}

TEST(StateFileTest, PrintsTensorFlowsFourFieldsExactly) {
  EXPECT_EQ(print_state_file({"m-2", {"m-1", "m-2"}, {1.5, 1798178938.1234567}, 0.25}), kStateText);
  EXPECT_EQ(print_state_file({"m", {}, {}, 0}), "model_checkpoint_path: \"m\"\n");
}

TEST(StateFileTest, ReadsTheEscapesOfEveryTensorFlow) {
  for (const std::string folder : {"saver_options", "tf1_1_v2", "tf1_14_v2"}) {
    const auto state =
        parse_state_file(file_contents(data_path("tensorflow/" + folder + "/escaped_state")));
    EXPECT_EQ(state.value().model_checkpoint_path, "/tmp/train/modèle's \"x\"\\\t\x01-1");
  }
}

TEST(StateFileTest, EveryByteOfAPathComesBack) {
  for (int byte = 1; byte < 256; ++byte) {
    const std::string one(1, static_cast<char>(byte));
    for (const std::string& path : {one, one + "7", "\\" + one, "D:" + one + "x", "D:\\" + one}) {
      EXPECT_EQ(parse_state_file(print_state_file({path, {}, {}, 0})).value().model_checkpoint_path,
                path);
    }
  }
}

TEST(StateFileTest, UndoesWhatEditorsDo) {
  using namespace std::string_literals;
  const std::string text = kStateText;
  const auto with = [&](const char* from, const char* to) {
    return absl::StrReplaceAll(text, {{from, to}});
  };
  for (const std::string& edited :
       {"\xEF\xBB\xBF" + text, with("\n", "\r\n"), with("\n", "\r"), with("\n", "\r\r\n"),
        with("\n", " \t\n\n"), with("\n", " # it's \"fine\r"), with(" ", "\u00A0"), with(" ", ""),
        with("\"", "'"), with("\"", ""), with("\"\n", "\u201D\n"),
        absl::StrReplaceAll(text, {{" \"", " \u201C"}, {"\"\n", "\u201D\n"}}),
        text.substr(0, text.size() - 1), text + "\0\0\0"s, text + "\x1A",
        "model_checkpoint_path: \"overruled\"\n" + text}) {
    EXPECT_EQ(reprinted(edited), text) << edited;
  }
}

TEST(StateFileTest, ReadsWideEncodingsByTheirMark) {
  for (const bool big_endian : {false, true}) {
    for (const std::string& padding : {std::string(), std::string(7, '\0'), std::string("\x1A")}) {
      const auto in_16 = parse_state_file(
          widened(u"\uFEFFmodel_checkpoint_path: 'è模😀'\r\n", 2, big_endian) + padding);
      EXPECT_EQ(in_16.value().model_checkpoint_path, "è模😀");
      const auto in_32 =
          parse_state_file(widened(u"\uFEFFmodel_checkpoint_path: 'è模'", 4, big_endian) + padding);
      EXPECT_EQ(in_32.value().model_checkpoint_path, "è模");
    }
    EXPECT_ERROR(parse_state_file(widened(u"model_checkpoint_path: 'm'\n", 2, big_endian)),
                 kDataLoss, "without a byte-order mark");
    EXPECT_ERROR(parse_state_file(widened(u"\uFEFF\r\n#\xD800\n", 2, big_endian)), kDataLoss,
                 "line 2 is not UTF-16");
  }
}

TEST(StateFileTest, KeepsCurlyQuotesAndSpecialSpacesInsideAPath) {
  for (const std::string path : {"Bob\u2019s\u00A0run", "\u201Cm\u201D #1"}) {
    EXPECT_EQ(newest_in("\"" + path + "\"\n"), path);
  }
  EXPECT_EQ(newest_in("\u201CBob\u2019s\u201D"), "Bob\u2019s");
  EXPECT_EQ(newest_in("\u00A0模-1\u00A0 # why"), "模-1");
}

TEST(StateFileTest, RefusesAPathThatItWouldHaveToGuess) {
  for (const std::string value :
       {"\u3000\"m\"", "\u200Bm", "r\"m\"", "my \"m\"", "m\u201D", "\x93m\x94", "\"mod\xE8le\""}) {
    EXPECT_ERROR(parse_state_file("\nmodel_checkpoint_path: " + value), kDataLoss, "line 2");
  }
}

TEST(StateFileTest, TakesAWindowsPathWithOrWithoutEscapes) {
  for (const char* value :
       {R"("D:\\runs\\new\\m-1")", R"("D:\runs\new\m-1")", R"(D:\runs\new\m-1)"}) {
    EXPECT_EQ(newest_in(value), R"(D:\runs\new\m-1)");
  }
  EXPECT_EQ(newest_in(R"("a:\346\250\241-1")"), "a:模-1");
  EXPECT_EQ(newest_in(R"("a:\"b")"), "a:\"b");
  EXPECT_EQ(newest_in(R"("..\runs\m-1")"), R"(..\runs\m-1)");
  EXPECT_EQ(newest_in(R"(".\x y\users\m-1")"), R"(.\x y\users\m-1)");
}

TEST(StateFileTest, ACutNeverYieldsAnotherPath) {
  const std::string text = kStateText;
  for (size_t size = 0; size < text.size(); ++size) {
    for (const std::string& padding : {std::string(), std::string(40, '\0')}) {
      const auto state = parse_state_file(text.substr(0, size) + padding);
      EXPECT_TRUE(state.ok() ? state->model_checkpoint_path == "m-2"
                             : absl::IsDataLoss(state.status()));
      for (const std::string& path : state.value_or(CheckpointState()).all_model_checkpoint_paths) {
        EXPECT_TRUE(path == "m-1" || path == "m-2") << size;
      }
    }
  }
}

TEST(StateFileTest, DropsTimestampsThatSayNothing) {
  const std::string paths = "model_checkpoint_path: \"m\"\nall_model_checkpoint_paths: \"m\"\n";
  EXPECT_EQ(reprinted(paths + "all_model_checkpoint_timestamps: [1, 2]"), paths);
  EXPECT_EQ(reprinted(paths + "all_model_checkpoint_timestamps: nan last_preserved_timestamp: inf"),
            paths);
  EXPECT_EQ(
      reprinted(paths + "all_model_checkpoint_paths: '' all_model_checkpoint_timestamps: [1.5, 2]"),
      paths + "all_model_checkpoint_timestamps: 1.5\n");
}

TEST(StateFileTest, SaysWhatIsWrongAndPrintsNothing) {
  const std::map<std::string, std::string> cases = {
      {"", "empty"},
      {std::string(80, '\0'), "80 NUL bytes"},
      {"\n\nmodel_checkpoint_path: \"m-", "line 3"},
      {"model_checkpoint_path: \"m\"\nstep: 5\n", "line 2 has the unknown field \"step\""},
      {"model_checkpoint_path: my model-1", "line 1"},
      {"all_model_checkpoint_paths: \"m\"", "no model_checkpoint_path"},
      {"model_checkpoint_path: \"a\\000b\"", "NUL"},
      {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
      {"\xFE\x01\x1B[2J", "line 1"},
  };
  testing::internal::CaptureStderr();
  for (const auto& [text, cause] : cases) EXPECT_ERROR(parse_state_file(text), kDataLoss, cause);
  EXPECT_EQ(newest_in(R"("mod\350le")"), "mod\xE8le");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

}  // namespace
}  // namespace tfckpt::test
