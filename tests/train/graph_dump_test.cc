#include <complex>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "train/trainer.h"

namespace tfckpt::test {
namespace {

class GraphDumpTest : public ::testing::Test {
 protected:
  // Four steps. From `bad_step` on, an activation is off, and so is a weight.
  std::shared_ptr<GraphDump> record(const std::string& directory, int64_t bad_step,
                                    const Lines& ignore = {}, int64_t start = 0) {
    Trainer job;
    job.start_at(start);
    std::vector<float> rows(5000);
    job.variables.add_slice("a_table", rows, {4, 2500}, {{2, 0}, {2, 2500}});
    LoopOptions options;
    auto dump = std::make_shared<GraphDump>(GraphDumpOptions{ignore, directory, fs});
    options.hooks = {dump, std::make_shared<ValidationMonitor>([] { return Metrics{}; })};
    HookList hooks(job.variables, options);
    EXPECT_OK(hooks.begin());
    for (int64_t step = start + 1; step <= start + 4; ++step) {
      EXPECT_OK(hooks.step_begin(step));
      const double error = step >= bad_step ? 0.01 : 0;
      hooks.step().tensor("z/activation", {1.0, 2.0 + error}, {2});
      hooks.step().scalar("loss", [&] { return step; });
      rows[4999] += static_cast<float>(error);
      EXPECT_OK(hooks.step_end(step));
      EXPECT_OK(hooks.post_step());
    }
    EXPECT_OK(hooks.end());
    return dump;
  }

  std::shared_ptr<SimulatedFileSystem> fs = std::make_shared<SimulatedFileSystem>();
};

TEST_F(GraphDumpTest, ItHoldsWhatIsReportedAndTheVariablesButNotWhatIsIgnored) {
  const auto dump = record("", 99, {"z"});
  ASSERT_EQ(dump->data().size(), 4U);
  Lines names;
  for (const auto& [name, value] : dump->data().at(3)) names.push_back(name);
  EXPECT_EQ(names, (Lines{"a_table[2:4, 0:2500]", "loss", "w"}));
  EXPECT_EQ(dump->data().at(3).at("loss").values<double>()->front(), 3);
}

TEST_F(GraphDumpTest, TheFirstDivergenceIsFoundInMemoryAndOnDisk) {
  const auto good = record("", 99);
  const auto written = record("/dump", 3);
  EXPECT_TRUE(written->data().empty());
  ASSERT_OK_AND_ASSIGN(const auto reopened, GraphDump::open("/dump", fs));
  EXPECT_EQ(reopened->values(4)->size(), 4U);
  for (const auto& bad : {record("", 3), written, reopened}) {
    ASSERT_OK_AND_ASSIGN(const auto found, bad->first_divergence(*good));
    ASSERT_TRUE(found);
    EXPECT_EQ(found->step, 3);
    EXPECT_EQ(found->name, "z/activation");
    EXPECT_EQ(found->index, 1);
    EXPECT_EQ(found->value.values<double>()->back(), 2.01);
    EXPECT_EQ(found->other_value.values<double>()->back(), 2);

    ASSERT_OK_AND_ASSIGN(const DumpComparison result, good->compare(*bad, 3));
    EXPECT_EQ(result.matched, (Lines{"loss", "w"}));
    EXPECT_EQ(result.non_matched.at("a_table[2:4, 0:2500]").second.values<float>()->back(), 0.01F);

    // The error in the weights adds up, and passes a looser tolerance a step later.
    ASSERT_OK_AND_ASSIGN(const auto later, bad->first_divergence(*good, 0.015));
    ASSERT_TRUE(later);
    EXPECT_EQ(later->step, 4);
    EXPECT_EQ(later->index, 4999);
    EXPECT_FALSE(*bad->first_divergence(*good, 0.1));
  }
}

TEST_F(GraphDumpTest, ComparingNothingIsNoMatch) {
  const auto dump = record("", 99);
  EXPECT_ERROR(dump->compare(*dump, 9), kNotFound, "step 9");
  EXPECT_ERROR(dump->first_divergence(*record("", 99, {}, 10)), kNotFound, "no step in common");
  EXPECT_ERROR(dump->first_divergence(*record("", 99, {"w"})), kNotFound, "w missing at step 1.");
  EXPECT_ERROR(dump->compare(*dump, 1, -1), kInvalidArgument, "atol");
  fs->put("/other/dump-x.index", "");
  EXPECT_ERROR(GraphDump::open("/other", fs), kNotFound, "/other");
}

TEST_F(GraphDumpTest, LargeIntegersAndComplexNumbersAreComparedExactly) {
  const auto dump_of = [](int64_t change) {
    Trainer job;
    int64_t seed = (int64_t{1} << 62) + change;
    std::complex<float> phase(1, static_cast<float>(change));
    job.variables.add("seed", seed).add("phase", phase);
    job.options.last_step = 1;
    auto dump = job.add<GraphDump>();
    EXPECT_OK(job.train());
    return dump;
  };
  const LogCapture log;
  EXPECT_EQ(dump_of(0)->compare(*dump_of(1), 1)->matched, (Lines{"loss", "w"}));
  EXPECT_EQ(dump_of(0)->compare(*dump_of(0), 1)->matched.size(), 4U);
}

}  // namespace
}  // namespace tfckpt::test
