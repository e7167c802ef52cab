#include <cfloat>
#include <cmath>
#include <sstream>

#include "cli/json.h"
#include "cli/plot.h"
#include "cli/run.h"
#include "summary/event_testing.h"

namespace tfckpt::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class EventsCommandTest : public ::testing::Test {
 protected:
  SummaryWriter open(const std::string& run = "") const {
    SummaryWriterOptions options;
    options.clock = [] { return 1700000000.25; };
    return SummaryWriter::open(dir / run, options).value();
  }

  // Standard output; standard error goes to `err`.
  std::string events(std::vector<std::string> words, cli::Exit expected = cli::Exit::kSuccess) {
    words.insert(words.begin(), {"events", path});
    std::ostringstream out;
    std::ostringstream errors;
    cli::Console console(out, errors);
    EXPECT_EQ(cli::run(words, console), expected) << errors.str();
    err = errors.str();
    return out.str();
  }

  TempDir dir;
  std::string path = dir.path();
  std::string err;
};

std::string plotted(const std::vector<Series::Point>& points, const cli::PlotOptions& options) {
  std::ostringstream out;
  cli::plot_curve(points, options, out);
  return out.str();
}

TEST_F(EventsCommandTest, ListsTheTagsOfEveryRun) {
  ASSERT_OK(open().write(Summary().scalar("loss", 0.5).histogram("w", {1}), 3));
  ASSERT_OK(open().scalar("loss", 0.25, 12));
  ASSERT_OK(open("eval").graph(Graph().input("x", {})));
  EXPECT_EQ(events({}),
            "run   tag   kind       points  first step  last step  last value\n"
            ".     loss  scalar          2           3         12        0.25\n"
            ".     w     histogram       1           3          3\n"
            "eval  -     graph\n");
  EXPECT_THAT(events({"--run", "eval"}), Not(HasSubstr("loss")));
  EXPECT_THAT(events({"--tag", "l*"}), Not(HasSubstr("histogram")));
}

TEST_F(EventsCommandTest, ExportsTensorFlowsScalars) {
  path = tf2_events_path();
  EXPECT_THAT(events({"--csv", "--tag", "loss"}),
              ::testing::MatchesRegex("run,tag,step,wall_time,value\n"
                                      "\".\",\"loss\",0,1798178938.771093,0\n"
                                      "\".\",\"loss\",1,1798.*,0.10000000149011612\n"
                                      "\".\",\"loss\",300,1798.*,nan\n"
                                      "\".\",\"loss\",8589934592,1798.*,-inf\n"));
  EXPECT_THAT(events({"--json"}), HasSubstr("\"-Infinity\""));
}

TEST_F(EventsCommandTest, SaysWhatItLeftOutAndCanKeepIt) {
  SummaryWriter writer = open();
  for (const double value : {1, 2, 3}) ASSERT_OK(writer.scalar("loss", value, 0));
  ASSERT_OK(writer.text("loss", "words", 1));
  ASSERT_OK(writer.scalar("late", 4, 9));
  ASSERT_OK(writer.resume_after(5));
  EXPECT_EQ(events({"--csv"}), "run,tag,step,wall_time,value\n\".\",\"loss\",0,1700000000.25,3\n");
  EXPECT_EQ(
      err,
      "tfckpt: left out 1 point of \"late\" that a resume replaced; --all keeps them\n"
      "tfckpt: left out 2 points of \"loss\" whose steps were logged again; --all keeps them\n"
      "tfckpt: left out 1 point of \"loss\" of another kind than the tag's first\n");
  EXPECT_THAT(events({"--json"}), HasSubstr("\"repeated\": 2"));
  EXPECT_THAT(events({"--csv", "--all"}),
              ::testing::MatchesRegex(".*\n.*late.*,4\n.*,1\n.*,2\n.*,3\n"));
}

TEST(JsonPrinterTest, PrintsWhatATreeWould) {
  using cli::Json;
  const auto inner = [] { return Json::object().set("a\n", Json::array().push(1.5).push("\n")); };
  std::ostringstream whole;
  Json::object()
      .set("none", Json::array())
      .set("list", Json::array().push(inner()).push(2))
      .print(whole);
  std::ostringstream pieces;
  cli::JsonPrinter printer(pieces);
  printer.begin_object().key("none").begin_array().end();
  printer.key("list").begin_array().value(inner()).value(2).end().end();
  EXPECT_EQ(pieces.str(), whole.str());
}

TEST_F(EventsCommandTest, NoNameInCsvIsAFormula) {
  const std::pair<std::string, std::string> cases[] = {
      {"=1+1", "'=1+1"},
      {"+1", "'+1"},
      {"-1", "'-1"},
      {"@A1", "'@A1"},
      {"  =1", "'  =1"},
      {"\uFF1D"
       "1",
       "'\uFF1D"
       "1"},
      {"\t=1", "\\t=1"},
      {"a\r=1", "a\\r=1"},
      {"a;=1", "a;'=1"},
      {"a\",=1", "a\"\",=1"},
      {"a-b", "a-b"},
  };
  SummaryWriter writer = open("=run");
  for (const auto& [tag, cell] : cases) ASSERT_OK(writer.scalar(tag, -2, 1));
  ASSERT_OK(writer.close());
  const std::string csv = events({"--csv"});
  for (const auto& [tag, cell] : cases) {
    EXPECT_THAT(csv, HasSubstr("\n\"'=run\",\"" + cell + "\",1,1700000000.25,-2\n"));
  }
}

TEST_F(EventsCommandTest, NoControlCharacterReachesTheTerminal) {
  const std::string run = kWindows ? "r\x7f[2J" : "r\x1b[2J";  // Windows allows no ESC in a name.
  ASSERT_OK(open(run).scalar("t\x1b[2J\u009b\x7f", 1, 1));
  set_file_contents(dir / (run + "/z.tfevents"), "torn");
  for (const auto& words :
       std::vector<std::vector<std::string>>{{}, {"--csv"}, {"--json"}, {"--plot", "t*"}}) {
    const std::string out = events(words);
    EXPECT_THAT(out, HasSubstr("[2J"));
    EXPECT_EQ((out + err).find_first_of("\x1b\x9b\x7f"), std::string::npos) << out << err;
    EXPECT_THAT(err, HasSubstr("cut short"));
  }
}

TEST_F(EventsCommandTest, PlotsAScalar) {
  SummaryWriter writer = open();
  for (int step = 0; step <= 2; ++step) ASSERT_OK(writer.scalar("loss", std::pow(10, -step), step));
  ASSERT_OK(writer.close());
  EXPECT_EQ(events({"--plot", "loss", "--log", "--ascii", "--width", "18", "--height", "3"}),
            "loss (3 points, last 0.01)\n"
            "   1 |****\n"
            " 0.1 |    *****\n"
            "0.01 |         ***\n"
            "     +------------\n"
            "      0          2\n");
}

TEST_F(EventsCommandTest, APlotKeepsASpikeAndCountsWhatItLeavesOut) {
  std::vector<Series::Point> points;
  points.reserve(1000);
  for (int step = 0; step < 1000; ++step) points.push_back({step, 0, step == 500 ? 9.0 : 1.0});
  points[7].value = NAN;
  EXPECT_EQ(plotted(points, {12, 2, false, true}),
            "9 |    *\n"
            "1 |*********\n"
            "  +---------\n"
            "   0     999\n"
            "1 point left out: not finite\n");
  EXPECT_THAT(plotted(points, {12, 2, false, false}), HasSubstr("1 |\u28C0\u28C0"));
}

TEST_F(EventsCommandTest, APlotTakesExtremeCurves) {
  EXPECT_EQ(plotted({{5, 0, 2}}, {2, 2, false, true}), "2 |*\n  +--------\n   5\n");
  EXPECT_EQ(plotted({{5, 0, -1}}, {80, 9, true, true}),
            "1 point left out: not positive and finite\n");
  EXPECT_THAT(plotted({{INT64_MIN, 0, -DBL_MAX}, {INT64_MAX, 0, DBL_MAX}}, {23, 2, false, true}),
              HasSubstr(" 1.79769e+308 |    ****\n-1.79769e+308 |****"));
}

TEST_F(EventsCommandTest, SaysWhatIsWrong) {
  events({}, cli::Exit::kError);
  EXPECT_THAT(err, HasSubstr("no event files in or below"));
  ASSERT_OK(open().write(Summary().scalar("loss", 1).text("note", "x"), 1));
  const std::pair<std::vector<std::string>, const char*> cases[] = {
      {{"--plot", "note"}, "no scalar matches \"note\"; there are \"loss\""},
      {{"--tag", "lost"}, "no tag matches \"lost\""},
      {{"--run", "x"}, "no run matches \"x\""},
      {{"--csv", "--json"}, "only one of"},
      {{"--log"}, "need --plot"},
      {{"--plot", "loss", "--height", "0"}, "from 2 to 1000"},
  };
  for (const auto& [words, message] : cases) {
    EXPECT_EQ(events(words, cli::Exit::kError), "");
    EXPECT_THAT(err, HasSubstr(message));
  }
  set_file_contents(path = dir / "notes", "these are not events");
  events({}, cli::Exit::kError);
  EXPECT_THAT(err, HasSubstr("not an event file"));
}

}  // namespace
}  // namespace tfckpt::test
