// A Saver's whole run through the real client, against each cloud's rules.

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cloud/fake_cloud.h"
#include "faults/survey.h"
#include "faults/trainer.h"
#include "support/testing.h"
#include "tfckpt/tfckpt.h"

namespace tfckpt::test {
namespace {

class CloudRunTest : public ::testing::TestWithParam<Rules> {
 protected:
  void serve(const Quirks& quirks = {}, const CloudOptions& options = {}) {
    cloud_ = FakeCloud::create(GetParam(), quirks);
    cloud_->serve_urls(options);
    run_ = cloud_->url() + "/run";
  }

  // Two lives of a job. Every listing has several pages, and the saves come within one second.
  void train_and_resume() {
    for (const int first : {1, 4}) {
      Trainer trainer(nullptr, run_ + "/m", SavePath::kAsync);
      trainer.options.max_to_keep = 3;
      ASSERT_OK_AND_ASSIGN(const RestoreReport resumed, trainer.start());
      EXPECT_EQ(resumed.step, first - 1);
      ASSERT_OK(trainer.train(first, first + 2));
    }
    cloud_->set_faults(nullptr);
    EXPECT_EQ(survey(nullptr, run_).value_or(""), "4 5 6*");
  }

  // One save of two parts.
  void save_in_parts() {
    std::vector<uint8_t> weights(6 << 20, 7);
    ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(Variables().add("w", weights), run_ + "/m"));
    ASSERT_OK(saver.save(1));
    weights.assign(weights.size(), 0);
    ASSERT_OK(Restorer(Variables().add("w", weights)).restore(run_));
    EXPECT_EQ(weights.back(), 7);
    EXPECT_EQ(cloud_->unfinished_uploads(), 0);
  }

  LogCapture log_;
  std::shared_ptr<FakeCloud> cloud_;
  std::string run_;
};

TEST_P(CloudRunTest, ARunGoesThroughThrottlingAndBrokenReplies) {
  for (const Fault fault : {Fault::kNone, Fault::kSlowDown503, Fault::kLostReply, Fault::kCutOff}) {
    SCOPED_TRACE(static_cast<int>(fault));
    serve();
    cloud_->set_faults([fault, count = std::make_shared<std::atomic<int>>()](const FakeRequest&) {
      return ++*count % 5 == 0 ? fault : Fault::kNone;
    });
    train_and_resume();
  }
}

TEST_P(CloudRunTest, AnUploadOutlivesItsKeysAndAnErrorInsideA200) {
  CloudOptions options;
  options.buffer_bytes = 5 << 20;
  serve({}, options);
  std::atomic<int> parts{0};
  std::atomic<int> completions{0};
  cloud_->set_faults([&](const FakeRequest& request) {
    if (request.query.count("partNumber") > 0 && ++parts == 2) cloud_->expire_credentials();
    const bool completes = request.method == "POST" && request.query.count("uploadId") > 0;
    return completes && ++completions == 1 ? Fault::kErrorIn200 : Fault::kNone;
  });
  save_in_parts();
  cloud_->set_faults(nullptr);
  EXPECT_EQ(parts, 3);
  EXPECT_EQ(completions, 2);
}

TEST_P(CloudRunTest, TheNewerOfTwoJobsWins) {
  serve();
  Trainer older(nullptr, run_ + "/m");
  Trainer newer(nullptr, run_ + "/m");
  ASSERT_OK(older.start());
  ASSERT_OK(older.save(1));
  ASSERT_OK(newer.start());
  EXPECT_ERROR(older.save(2), kAborted, "another Saver");
  ASSERT_OK(newer.save(2, 1));
  EXPECT_EQ(survey(nullptr, run_).value_or(""), "1 2'*");
}

TEST_P(CloudRunTest, AStoreThatIgnoresConditionsNeedsASingleWriter) {
  Quirks quirks;
  quirks.ignores_conditions = true;
  serve(quirks);
  EXPECT_ERROR(Trainer(nullptr, run_ + "/m").open(), kFailedPrecondition, "single_writer");
  CloudOptions options;
  options.single_writer = true;
  serve(quirks, options);
  train_and_resume();
}

INSTANTIATE_TEST_SUITE_P(Clouds, CloudRunTest,
                         ::testing::Values(Rules::kAws, Rules::kGoogle, Rules::kR2));

}  // namespace
}  // namespace tfckpt::test
