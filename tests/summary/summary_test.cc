#include "tfckpt/summary.h"

#include <zlib.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <complex>
#include <map>

#include "format/events/event_encoder.h"
#include "summary/event_testing.h"

namespace tfckpt::test {
namespace {

// The pixels of a PNG of ours, which has one IDAT and no filters.
std::vector<int> pixels_of(const SummaryValue& value) {
  const auto& image = std::get<Image>(value.data);
  const size_t row = 1 + static_cast<size_t>(image.width) * static_cast<size_t>(image.channels);
  std::vector<uint8_t> rows(row * static_cast<size_t>(image.height));
  auto size = static_cast<uLongf>(rows.size());
  const size_t start = image.encoded.find("IDAT") + 4;
  EXPECT_EQ(uncompress(rows.data(), &size, reinterpret_cast<const Bytef*>(&image.encoded[start]),
                       static_cast<uLong>(image.encoded.size() - start)),
            Z_OK);
  std::vector<int> pixels;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i % row != 0) pixels.push_back(rows[i]);
  }
  return pixels;
}

std::vector<std::string> tags_of(const Summary& summary) {
  std::vector<std::string> tags;
  for (const SummaryValue& value : summary.values()) tags.push_back(value.tag);
  return tags;
}

TEST(SummaryTest, RecordsAreTensorFlow1sByteForByte) {
  const std::string file = file_contents(tf1_events_path());
  ASSERT_OK_AND_ASSIGN(EventReader reader, EventReader::open(tf1_events_path()));
  const std::vector<Event> theirs = drain(reader);
  ASSERT_EQ(theirs.size(), 24U);
  // By the index of the record.
  const std::map<size_t, Summary> inputs = {
      {3, Summary().scalar("loss", 0)},
      {4, Summary().scalar("loss", 0.1)},
      {5, Summary().scalar("loss", NAN)},
      {6, Summary().scalar("loss", -HUGE_VAL)},
      {9, Summary().histogram("weights", std::vector<float>{-1.5, 0, 0, 0.5, 1, 1.05F, 1.1F, 250})},
      {10, Summary().histogram("constant", {3, 3})},
      {14, Summary().text("note", "**caf\u00e9**")},
      {15, Summary().table("table", {{"a", "b"}, {"1", "2"}})},
      {17, Summary().histogram("empty", std::vector<float>())},
      {18, Summary().histogram("edges", {-1e30, -1e-12, 1e-13, 1e-12, 1e30})},
  };
  for (const auto& [index, summary] : inputs) {
    ASSERT_OK(summary.status());
    const internal::EventStamp stamp{theirs[index].wall_time, theirs[index].step};
    const std::string ours = internal::summary_record(stamp, "", summary.values()).value();
    EXPECT_NE(file.find(ours), std::string::npos) << "record " << index;
  }
  EXPECT_EQ(file.find(internal::file_version_record(1798179295).value()), 0U);
  EXPECT_EQ(
      file.find(internal::checkpoint_record({theirs[23].wall_time, 300}, "run/model.ckpt").value()),
      2434U);
  EXPECT_EQ(internal::restart_records({theirs[2].wall_time, 0}, {}).value(),
            file.substr(220, 29) + file.substr(220, 29));
}

TEST(SummaryTest, TheQuickScalarEncodingEqualsTheGeneralOne) {
  for (const size_t length : {1U, 116U, 119U, 121U, 126U, 200U, 20000U}) {
    for (const int64_t step : Steps{0, 1, 128, -1, INT64_MAX}) {
      for (const double number : {0.0, -0.0, 0.1, 1e300}) {
        const SummaryValue value{std::string(length, 't'), number};
        const auto quick = internal::scalar_record({number, step}, "s/", value.tag, number);
        EXPECT_EQ(std::string(quick.begin(), quick.end()),
                  internal::summary_record({number, step}, "s/", {value}).value());
      }
    }
  }
}

TEST(SummaryTest, AValueCountsUnderTheFirstGreaterLimit) {
  std::vector<double> limits = {-DBL_MAX, 0, DBL_MAX};
  double next = 1e-12;
  while (next < 1e20) {
    limits.insert(limits.end(), {next, -next});
    next *= 1.1;
  }
  std::sort(limits.begin(), limits.end());
  ASSERT_EQ(limits.size(), 1551U);
  std::vector<double> values = {-0.0, 1e-300, -1e-300, 1e200, -1e200};
  for (const double limit : limits) {
    values.insert(values.end(), {std::nextafter(limit, -DBL_MAX), limit,
                                 std::nextafter(limit, DBL_MAX), limit * 0.95});
  }
  for (const double value : values) {
    const auto made = std::get<Histogram>(Summary().histogram("h", {value}).values().at(0).data);
    const auto filled = std::find(made.counts.begin(), made.counts.end(), 1) - made.counts.begin();
    ASSERT_EQ(made.limits.at(static_cast<size_t>(filled)),
              *std::upper_bound(limits.begin(), limits.end() - 1, value))
        << value;
  }
}

TEST(SummaryTest, HistogramsTakeAnyRealNumbers) {
  const std::vector<int32_t> integers(2000, 2);
  const std::vector<float> floats(2000, 2);
  const std::vector<uint16_t> bfloats(2000, 0x4000);
  const Tensor tensor = Tensor::from_values(floats, {40, 50}).value();
  for (const Numbers numbers : {Numbers(integers), Numbers(absl::MakeSpan(floats)), Numbers(tensor),
                                Numbers(DType::kBFloat16, bfloats.data(), bfloats.size())}) {
    const auto made = std::get<Histogram>(Summary().histogram("h", numbers).values().at(0).data);
    EXPECT_EQ(made.count, 2000);
    EXPECT_EQ(made.sum, 4000);
    EXPECT_EQ(made.sum_squares, 8000);
  }
}

TEST(SummaryTest, FloatImagesGetTensorFlow1sPixels) {
  struct Case {
    std::vector<float> values;
    Shape shape;
    std::vector<int> pixels;
  };
  const Case cases[] = {
      {{0, 0.25, 0.5, 0.75, 1, 2}, {2, 3}, {0, 31, 63, 95, 127, 255}},
      {{-2, 0, 1}, {1, 3, 1}, {1, 128, 191}},
      {{0.5, 0.25, 0, NAN, 8, 0}, {1, 1, 2, 3}, {255, 127, 0, 255, 0, 0}},
      {{-1e-7F, 1e-7F}, {1, 2}, {128, 128}},
      {{0, 1e-7F}, {1, 2}, {0, 0}},
      {{0.2F, 0.4F, 0.8F, 0.4F, INFINITY, 0, 0, 0}, {1, 2, 4}, {63, 127, 255, 127, 255, 0, 0, 255}},
  };
  for (const Case& each : cases) {
    EXPECT_EQ(pixels_of(Summary().image("i", each.values, each.shape).values().at(0)), each.pixels);
  }
}

TEST(SummaryTest, MaxOutputsLimitsAndNamesTheImages) {
  const std::vector<uint8_t> batch = {1, 2, 3, 4};
  const Summary three = Summary().image("i", batch, {4, 1, 1, 1});
  ASSERT_THAT(tags_of(three), ::testing::ElementsAre("i/image/0", "i/image/1", "i/image/2"));
  EXPECT_EQ(pixels_of(three.values()[2]), std::vector<int>{3});
  EXPECT_THAT(tags_of(Summary().image("i", batch, {4, 1, 1, 1}, {1})),
              ::testing::ElementsAre("i/image"));
  EXPECT_THAT(tags_of(Summary().image("i", batch, {2, 2}, {9})),
              ::testing::ElementsAre("i/image/0"));
}

TEST(SummaryTest, AMistakeIsNamedAndLeavesItsValueOut) {
  const std::vector<float> four(4);
  const std::pair<Summary, const char*> cases[] = {
      {Summary().scalar("", 1), "needs a tag"},
      {Summary().image("", four, {2, 2}), "needs a tag"},
      {Summary().scalar("a\xFF", 1), "not UTF-8"},
      {Summary().scalar(std::string(70000, 'a'), 1), "64 KiB"},
      {Summary().histogram("h", {1, NAN}), "\"h\": a histogram takes finite values, but element 1"},
      {Summary().histogram("h", {HUGE_VAL}), "finite"},
      {Summary().histogram("h", std::vector<std::complex<float>>(1)), "complex64"},
      {Summary().histogram("h", std::vector<std::string>(1)), "string"},
      {Summary().image("i", four, {4}), "[height, width]"},
      {Summary().image("i", four, {-2, -2}), "[height, width]"},
      {Summary().image("i", four, {1, 2, 2}), "1, 3 or 4 channels"},
      {Summary().image("i", four, {3, 2}), "need 6 elements, but got 4"},
      {Summary().image("i", std::vector<float>(), {0, 2}), "no pixels"},
      {Summary().image("i", std::vector<float>(), {0, 1 << 20, 1 << 20, 1}), "512 MiB"},
      {Summary().image("i", four, {2, 2}, {0}), "max_outputs"},
      {Summary().table("t", {{"a"}, {}}), "row 1 has 0 cells"},
      {Summary().table("t", {}), "needs a cell"},
  };
  for (const auto& [summary, message] : cases) {
    EXPECT_ERROR(summary.status(), kInvalidArgument, message);
    EXPECT_TRUE(summary.empty()) << message;
  }
}

TEST(SummaryTest, MergingScopesTagsAndRefusesARepeat) {
  Summary summary;
  summary.scalar("loss", 1).merge(summary, "test/");
  EXPECT_OK(summary.status());
  summary.merge(Summary().scalar("loss", 2).scalar("rate", 3));
  EXPECT_ERROR(summary.status(), kInvalidArgument, "\"loss\"", "twice");
  EXPECT_THAT(tags_of(summary), ::testing::ElementsAre("loss", "test/loss", "rate"));
  EXPECT_EQ(Summary().merge(summary).status(), summary.status());
}

TEST(SummaryTest, TextIsMadeUtf8) {
  const std::pair<const char*, const char*> cases[] = {
      {"\u00e9\u4e2d\U0001F600", "\u00e9\u4e2d\U0001F600"},
      {"a\xFFz", "a\uFFFDz"},
      {"\xC0\x80", "\uFFFD\uFFFD"},
      {"\xE0\x80\x80", "\uFFFD\uFFFD\uFFFD"},
      {"\xED\xA0\x80", "\uFFFD\uFFFD\uFFFD"},
      {"\xF4\x90\x80\x80", "\uFFFD\uFFFD\uFFFD\uFFFD"},
      {"\xE4\xB8", "\uFFFD\uFFFD"},
  };
  for (const auto& [given, stored] : cases) {
    EXPECT_EQ(std::get<Text>(Summary().text("t", given).values().at(0).data).cells.at(0), stored);
  }
}

}  // namespace
}  // namespace tfckpt::test
