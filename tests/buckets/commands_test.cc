// The command, on a bucket.

#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "buckets/bucket_fixture.h"
#include "cli/run.h"
#include "faults/trainer.h"

namespace tfckpt::test {
namespace {

class BucketCommandTest : public BucketTest {
 protected:
  void SetUp() override {
    Trainer trainer(nullptr, root_ + "/m");
    ASSERT_OK(trainer.start());
    ASSERT_OK(trainer.train(1, 2));
    ASSERT_OK_AND_ASSIGN(auto writer, SummaryWriter::open(root_));
    ASSERT_OK(writer.scalar("loss", 1, 1));
    upload_fixture("v1_sharded");
    upload_fixture("v1_single");
    bucket_->put("map.txt", "weights w\n");
    ASSERT_OK(write_value(root_ + "/plain/m", 1));
  }

  // In `line`, "@" stands for `url` and "%" for a local folder.
  int call(const std::string& line, const std::string& url) {
    std::vector<std::string> words = absl::StrSplit(line, ' ');
    for (std::string& word : words) absl::StrReplaceAll({{"@", url}, {"%", local_.path()}}, &word);
    std::ostringstream out;
    cli::Console console(out, out);
    const cli::Exit exit = cli::run(words, console);
    output_ = out.str();
    return static_cast<int>(exit);
  }

  std::string output_;
};

TEST_F(BucketCommandTest, EveryCommandWorksInABucketAndToAndFromADisk) {
  for (const char* line : {"ls @",
                           "show @ weights",
                           "inspect @/",
                           "verify --all @",
                           "history @",
                           "latest @",
                           "pin @ 1",
                           "unpin @/m-1",
                           "repair @",
                           "events @",
                           "copy @ %/down",
                           "copy %/down @/new/up",
                           "diff @ @/new/up",
                           "copy --force @/m-1 @/new/up",
                           "diff @/m-1 @/new/up",
                           "copy --max-shard-size 1 @ @/cut/m",
                           "diff %/down @/cut/m",
                           "copy --rename-file @/map.txt @ @/r",
                           "show @/r w",
                           "convert @/plain/m @/a.safetensors",
                           "convert @/a.safetensors @/a.npz",
                           "convert --force --compress @/a.npz @/a.npz",
                           "convert @/a.npz %/a.safetensors",
                           "diff %/a.safetensors @/plain/m",
                           "average @/mean @/plain/m %/a.safetensors",
                           "diff @/mean @/a.npz",
                           "copy @/v1_sharded @/v2",
                           "diff @/v1_sharded @/v2"}) {
    EXPECT_EQ(call(line, root_), 0) << line << "\n" << output_;
  }
  EXPECT_EQ(call("convert @/plain/m @/a.npz", root_), 2);
  EXPECT_THAT(output_, ::testing::HasSubstr("--force"));
  EXPECT_THAT(bucket_->names(""), ::testing::Each(::testing::Not(::testing::HasSubstr("-tmp-"))));
}

TEST_F(BucketCommandTest, ARefusalOrATimeoutIsNeverAbsenceOrDamage) {
  ASSERT_EQ(call("convert @/plain/m @/a.safetensors", root_), 0);
  ASSERT_EQ(call("convert @/plain/m @/a.npz", root_), 0);
  for (const char* line :
       {"ls @", "ls @/v1_single", "ls @/v1_sharded/model", "ls @/plain", "verify @",
        "verify --all @", "verify @/checkpoint", "verify @/a.npz", "verify @/a.safetensors",
        "verify @/v1_sharded", "latest @", "history @", "diff @ @/m-2", "pin @ 1", "repair @",
        "events @", "copy @ @/new/m", "convert --force @/plain/m @/a.npz"}) {
    for (const Delivery fate : {Delivery::kRefused, Delivery::kLost}) {
      const std::string sound = bucket_->clone()->connect("faulty");
      ASSERT_EQ(call(line, sound), 0) << output_;
      const std::string usual = output_;
      const std::string cause = fate == Delivery::kRefused ? "is denied" : "no answer";
      sweep(fate, false, [&](const std::string& url) {
        const int status = call(line, url);
        if (status == 0 && output_ == usual) return;
        EXPECT_NE(status, 1) << line << "\n" << output_;
        EXPECT_THAT(output_, ::testing::HasSubstr(cause)) << line;
        for (const char* blame : {"missing", "damaged", "no checkpoint"}) {
          EXPECT_THAT(output_, ::testing::Not(::testing::HasSubstr(blame))) << line;
        }
      });
    }
  }
}

}  // namespace
}  // namespace tfckpt::test
