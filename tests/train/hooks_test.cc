// What the hooks do beyond TensorFlow's traces.

#include <algorithm>
#include <cstring>
#include <limits>
#include <sstream>
#include <string>
#include <vector>

#include "train/trainer.h"

namespace tfckpt::test {
namespace {

constexpr float kNanFloat = std::numeric_limits<float>::quiet_NaN();

class HooksTest : public ::testing::Test, protected Trainer {
 protected:
  LogCapture log;
};

// Floats that only a Copier reaches, as on a GPU.
struct CopiedFloats : Source, Copier, std::enable_shared_from_this<CopiedFloats> {
  absl::Status list(std::vector<TensorView>& views) override {
    TensorView& view = views.emplace_back();
    view.name = "device";
    view.dtype = DType::kFloat32;
    view.shape = {values.size()};
    view.copier = shared_from_this();
    return absl::OkStatus();
  }
  absl::Status read(uint64_t offset, absl::Span<uint8_t> out) override {
    std::memcpy(out.data(), &values[offset / sizeof(float)], out.size());
    return absl::OkStatus();
  }
  absl::Status write(uint64_t offset, absl::Span<const uint8_t> in) override {
    std::memcpy(&values[offset / sizeof(float)], in.data(), in.size());
    return absl::OkStatus();
  }
  std::vector<float> values = std::vector<float>(300000);
};

TEST_F(HooksTest, AStepOnADeviceIsRefused) {
  struct CopiedStep final : CopiedFloats {
    absl::Status list(std::vector<TensorView>& views) override {
      TFCKPT_RETURN_IF_ERROR(CopiedFloats::list(views));
      views.back().name = "global_step";
      views.back().dtype = DType::kInt32;
      views.back().shape = {};
      return absl::OkStatus();
    }
  };
  EXPECT_ERROR(MonitoredSession::open(Variables().add(std::make_shared<CopiedStep>())),
               kInvalidArgument, "global_step", "host memory");
}

TEST_F(HooksTest, NanInTheWeightsIsCaughtBeforeTheLossShowsIt) {
  std::vector<double> doubles(70);
  std::vector<uint16_t> halves(70), brains(70);
  std::vector<uint8_t> eighths(70);
  const auto device = std::make_shared<CopiedFloats>();
  const std::vector<std::pair<std::string, std::function<void()>>> poisons = {
      {"doubles", [&] { doubles[3] = -std::numeric_limits<double>::quiet_NaN(); }},
      {"halves", [&] { halves[69] = 0x7C01; }},
      {"brains", [&] { brains[63] = 0xFF81; }},
      {"eighths", [&] { eighths[64] = 0x7F; }},
      {"device", [&] { device->values.back() = kNanFloat; }},
  };
  // Infinities pass.
  doubles[0] = device->values[0] = -std::numeric_limits<float>::infinity();
  halves[0] = 0xFC00;
  brains[0] = 0x7F80;
  variables.add("doubles", doubles)
      .add_as("halves", DType::kFloat16, halves)
      .add_as("brains", DType::kBFloat16, brains)
      .add_as("eighths", DType::kFloat8E4M3FN, eighths)
      .add(device);
  options.save_checkpoint_steps = 2;
  add<NanTensorHook>();
  for (const auto& poison : poisons) {
    EXPECT_ERROR(train([&](Step& step) {
                   if (step.number() == 4) poison.second();
                   return absl::OkStatus();
                 }),
                 kInternal, "\"" + poison.first + "\"", "step 4");
    EXPECT_EQ(checkpoints(), (Steps{0, 2}));
  }
}

TEST_F(HooksTest, AVariableThatStartsAsNanIsNoDivergence) {
  float not_measured_yet = kNanFloat;
  variables.add("best", not_measured_yet);
  options.last_step = 2;
  add<NanTensorHook>();
  ASSERT_OK(train());
  EXPECT_EQ(checkpoints(), (Steps{0, 2}));
}

TEST_F(HooksTest, NanCheckTakesATensorAndWarnsOnceOfALossThatIsNotThere) {
  add<NanTensorHook>("losses", NanTensorOptions{false});
  ASSERT_OK(train([](Step& step) {
    if (step.number() > 2) step.tensor("losses", {1.0, step.number() < 4 ? 2.0 : kNanFloat}, {2});
    return absl::OkStatus();
  }));
  EXPECT_EQ(reason, StopReason::kRejected);
  EXPECT_EQ(final_step, 4);
  EXPECT_EQ(lines_with(log, "nothing to check").size(), 1U);
}

TEST_F(HooksTest, LoggedValuesOfEveryKind) {
  std::vector<int32_t> matrix(12, 7);
  std::string word = "a\nb";
  variables.add("matrix", matrix, {3, 4}).add("word", word);
  options.last_step = 1;
  add<LoggingTensorHook>(Lines{"global_step", "rate", "pair", "matrix", "word"}, every_steps(1));
  add<LoggingTensorHook>(
      Lines{"w"}, every_steps(1),
      LoggingTensorOptions{false, [](const std::map<std::string, Tensor>& values) {
                             return "own " + values.begin()->first;
                           }});
  ASSERT_OK(train([](Step& step) {
    step.scalar("rate", 0.1F);
    step.tensor("pair", {1e-7, 2.0}, {2});
    return absl::OkStatus();
  }));
  EXPECT_EQ(
      lines_with(log, "rate"),
      Lines{"global_step = 1, rate = 0.1, pair = [1e-07, 2.0], matrix = [7, 7, 7, 7, 7, 7, 7, "
            "7, ...] (shape [3, 4]), word = \"a\\nb\""});
  EXPECT_EQ(lines_with(log, "own"), Lines{"own w"});
}

TEST_F(HooksTest, AWantedValueThatIsMissingOrMalformedIsNamed) {
  add<PrintTensor>(Lines{"los"});
  EXPECT_ERROR(train(), kNotFound, "\"los\"", "step 1", "\"loss\"");
  EXPECT_ERROR(train([](Step& step) { return step.tensor("los", {1.0}, {2}), absl::OkStatus(); }),
               kInvalidArgument, "\"los\"");
}

TEST_F(HooksTest, SummariesGoToEachWriterOnce) {
  SummaryWriterOptions writing;
  writing.file_system = fs;
  ASSERT_OK_AND_ASSIGN(const SummaryWriter own, SummaryWriter::open("/own", writing));
  options.last_step = 4;
  options.save_summaries_steps = 2;
  add<SummarySaver>(3);
  add<SummarySaverHook>(every_steps(4), own);
  ASSERT_OK(train());
  EXPECT_EQ(lines_with(events(), "loss"), (Lines{"loss=0@1", "loss=1@2", "loss=2@3", "loss=3@4"}));
  EXPECT_EQ(events("/own"), (Lines{"loss=0@1", "loss=3@4"}));
}

TEST_F(HooksTest, ASummaryHookWithNowhereToWriteIsAnError) {
  options.checkpoint_dir.clear();
  add<SummarySaverHook>(every_steps(1));
  EXPECT_ERROR(open(), kFailedPrecondition, "nowhere to write");
}

TEST_F(HooksTest, NegativeIntervalsAreRefused) {
  for (const std::shared_ptr<Hook>& hook :
       Hooks{std::make_shared<CheckpointSaverHook>(every_secs(-1)),
             std::make_shared<StepCounterHook>(every_steps(-1)), std::make_shared<EveryN>(-1),
             StopAtStepHook::num_steps(-1)}) {
    options.hooks = {hook};
    EXPECT_ERROR(open(), kInvalidArgument, "-1");
  }
}

TEST_F(HooksTest, TheProgressBarShowsRateTimeLeftAndLastSave) {
  options.background_saves = false;
  options.save_checkpoint_steps = 30;
  options.last_step = 100;
  add<ProgressBarHook>(ProgressBarOptions{every_steps(40), {"loss"}});
  ASSERT_OK(train([&](Step&) { return now += 1, absl::OkStatus(); }));
  EXPECT_EQ(
      lines_with(log, "steps/s"),
      (Lines{"[========>           ] 40/100, 0.500 steps/s, 2:00 left, saved 30 (0:20 ago), loss = "
             "39.0",
             "[================>   ] 80/100, 0.500 steps/s, 0:40 left, saved 60 (0:40 ago), loss = "
             "79.0",
             "[====================] 100/100, 0.500 steps/s, saved 100 (0:00 ago), loss = 99.0"}));
}

TEST_F(HooksTest, TheProgressBarRedrawsATerminalLine) {
  std::ostringstream terminal;
  options.checkpoint_dir.clear();
  add<ProgressBarHook>(ProgressBarOptions{every_steps(2), {}, &terminal});
  ASSERT_OK(train([](Step& step) {
    if (step.number() == 3) step.request_stop();
    return absl::OkStatus();
  }));
  EXPECT_EQ(terminal.str(), "\rstep 2, 1.0 steps/s\x1b[K\rstep 3, 1.0 steps/s\x1b[K\n");
}

}  // namespace
}  // namespace tfckpt::test
