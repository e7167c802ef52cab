// A mirror whose link can be cut or held, and machines that save to it.

#ifndef TFCKPT_TESTS_MIRROR_MIRRORED_RUN_H_
#define TFCKPT_TESTS_MIRROR_MIRRORED_RUN_H_

#include <atomic>
#include <cerrno>
#include <chrono>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "faults/survey.h"
#include "faults/trainer.h"
#include "support/simulated_bucket.h"
#include "support/simulated_file_system.h"
#include "support/testing.h"
#include "tfckpt/tfckpt.h"

namespace tfckpt::test {

enum class MirrorKind { kBucket, kPath };

// The test's own time limit ends a wait for what never comes.
inline void await(const std::function<bool()>& condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

// Decides over each request to the mirror.
struct Link {
  static constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

  void cut() { requests_left = 0; }
  void mend() { requests_left = kUnlimited; }

  bool lets_through(bool writes_data) {
    if (writes_data && holds_data) {
      is_holding = true;
      await([this] { return !holds_data; });
    }
    ++requests;
    return requests_left-- > 0;
  }

  std::atomic<int64_t> requests_left{kUnlimited};
  std::atomic<int64_t> requests{0};
  std::atomic<bool> holds_data{false};
  std::atomic<bool> is_holding{false};
  // What a bucket does with the first request that is not let through, and with the later ones.
  std::atomic<Delivery> first_failure{Delivery::kLost};
  std::atomic<Delivery> failure{Delivery::kLost};
};

// Each machine's disk is a folder of one simulated file system, and so is a mirror that is a path.
struct MirroredRun {
  explicit MirroredRun(MirrorKind kind) {
    if (kind == MirrorKind::kBucket) {
      mirror = bucket->connect("linked", [link = link](const BucketRequest& request) {
        if (link->lets_through(absl::StrContains(request.key, ".data-")))
          return Delivery::kAnswered;
        return link->first_failure.exchange(link->failure);
      }) + "/mirror";
      direct = bucket->connect("direct") + "/mirror";
      return;
    }
    direct_fs = fs;
    fs->set_hook([link = link, test = std::this_thread::get_id(),
                  looking = looking](const FileOperation& operation) -> std::optional<Fault> {
      if (!absl::StartsWith(operation.path, "/mirror") ||
          (std::this_thread::get_id() == test && *looking))
        return std::nullopt;
      const bool is_data =
          operation.kind == FileOperation::kCreate && absl::StrContains(operation.path, ".data");
      return link->lets_through(is_data) ? std::nullopt : std::optional(Fault{EIO});
    });
  }

  std::unique_ptr<Trainer> machine(const std::string& disk, size_t weight_bytes = 0,
                                   SavePath path = SavePath::kSync) const {
    auto trainer = std::make_unique<Trainer>(fs, "/" + disk + "/m", path, weight_bytes);
    trainer->options.mirror = mirror;
    trainer->options.max_to_keep = 2;
    return trainer;
  }

  // See survey(). It does not go through the link.
  std::string in_mirror() const {
    *looking = true;
    const absl::StatusOr<std::string> held = survey(direct_fs, direct);
    *looking = false;
    return held.ok() || absl::IsNotFound(held.status()) ? held.value_or("")
                                                        : held.status().ToString();
  }
  std::string on_disk(const std::string& disk) const {
    return survey(fs, "/" + disk).value_or("no survey");
  }

  void erase_in_mirror(const std::string& name) const {
    EXPECT_TRUE(direct_fs ? fs->erase("/mirror/" + name) : bucket->erase("mirror/" + name));
  }

  // Changes the first byte of a step's data.
  void damage(const std::string& folder, int step) const {
    const std::string start = "m-" + std::to_string(step) + ".data-00000";
    for (const std::string& name : fs->names("/" + folder)) {
      if (!absl::StartsWith(name, start)) continue;
      const std::string path = absl::StrCat("/", folder, "/", name);
      fs->overwrite(path, 0, std::string(1, static_cast<char>(~fs->get(path)->front())));
    }
    for (const std::string& name : bucket->names(folder + "/")) {
      if (!absl::StartsWith(name, start)) continue;
      std::string bytes = *bucket->get(absl::StrCat(folder, "/", name));
      bytes[0] = static_cast<char>(~bytes[0]);
      bucket->put(absl::StrCat(folder, "/", name), bytes);
    }
  }

  LogCapture log;
  std::shared_ptr<Link> link = std::make_shared<Link>();
  std::shared_ptr<SimulatedFileSystem> fs = std::make_shared<SimulatedFileSystem>();
  std::shared_ptr<SimulatedBucket> bucket = std::make_shared<SimulatedBucket>();
  std::string mirror = "/mirror";
  // The same place, for looking on.
  std::string direct = "/mirror";
  std::shared_ptr<FileSystem> direct_fs;
  std::shared_ptr<bool> looking = std::make_shared<bool>(false);
};

// Saves each step, and lets the mirror catch up at the end.
inline absl::Status train_and_wait(Trainer& trainer, int64_t first, int64_t last) {
  TFCKPT_RETURN_IF_ERROR(trainer.train(first, last));
  return trainer.saver().wait();
}

class MirrorTest : public ::testing::TestWithParam<MirrorKind>, public MirroredRun {
 protected:
  MirrorTest() : MirroredRun(GetParam()) {}

  // The version that a new process on this disk resumes, or its error. It then ends.
  std::string resumed_on(const std::string& disk) const {
    const std::unique_ptr<Trainer> trainer = machine(disk);
    const absl::Status status = trainer->start().status();
    return status.ok() ? trainer->model().version() : status.ToString();
  }

  // Ends the job while the mirror is out of reach.
  void stop_unheard(Trainer& trainer) const {
    trainer.stop();
    link->mend();
  }

  std::unique_ptr<Trainer> a = machine("a");
  std::unique_ptr<Trainer> b = machine("b");
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_MIRROR_MIRRORED_RUN_H_
