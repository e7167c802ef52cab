// A bucket in memory, and ways to watch it and to upset it.

#ifndef TFCKPT_TESTS_BUCKETS_BUCKET_FIXTURE_H_
#define TFCKPT_TESTS_BUCKETS_BUCKET_FIXTURE_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "support/simulated_bucket.h"
#include "support/testing.h"
#include "tfckpt/tfckpt.h"

namespace tfckpt::test {

class BucketTest : public ::testing::Test {
 protected:
  // Uploads a folder of tests/data/tensorflow under its own name.
  void upload_fixture(const std::string& name) {
    const std::string folder = data_path("tensorflow/" + name) + "/";
    for (const std::string& file : visible_files(folder)) {
      bucket_->put(absl::StrCat(name, "/", file), file_contents(folder + file));
    }
  }

  // Calls `attempt` with the URL of a copy of the bucket, whose first request meets `fate`; then
  // with one whose second does, and so on. If `for_good`, all later requests are lost, as when the
  // process dies. `check` is then called with a URL of that copy that has no faults.
  void sweep(Delivery fate, bool for_good, const std::function<void(const std::string&)>& attempt,
             const std::function<void(const std::string&, SimulatedBucket&)>& check = nullptr) {
    for (int64_t number = 0;; ++number) {
      SCOPED_TRACE("at request " + std::to_string(number));
      const std::shared_ptr<SimulatedBucket> copy = bucket_->clone();
      const auto met = std::make_shared<std::atomic<bool>>(false);
      attempt(copy->connect("faulty", [=](const BucketRequest& request) {
        if (request.number != number) {
          return for_good && *met ? Delivery::kLost : Delivery::kAnswered;
        }
        *met = true;
        return fate;
      }));
      copy->deliver_late_requests();
      if (check) check(copy->connect("sound"), *copy);
      if (!*met) return;
    }
  }

  static absl::Status write_value(const std::string& prefix, int64_t value) {
    WriterOptions options;
    options.overwrite = true;
    TFCKPT_ASSIGN_OR_RETURN(auto writer, CheckpointWriter::open(prefix, options));
    TFCKPT_RETURN_IF_ERROR(writer.add(Variables().add("w", value)));
    return writer.finish();
  }

  // -1 if it cannot be restored.
  static int64_t value_at(const std::string& path) {
    int64_t value = 0;
    return Restorer(Variables().add("w", value)).restore(path).ok() ? value : -1;
  }

  LogCapture log_;
  const TempDir local_;
  const std::shared_ptr<SimulatedBucket> bucket_ = std::make_shared<SimulatedBucket>();
  // Server-side copies of data files.
  std::atomic<int> data_copies_{0};
  const std::string root_ =
      bucket_->connect("sim",
                       [this](const BucketRequest& request) {
                         const bool is_index = request.key.find(".index") != std::string::npos;
                         const bool is_meta = request.key.find(".meta") != std::string::npos;
                         if (request.kind == "copy" && !is_index && !is_meta) ++data_copies_;
                         return Delivery::kAnswered;
                       },
                       {});
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_BUCKETS_BUCKET_FIXTURE_H_
