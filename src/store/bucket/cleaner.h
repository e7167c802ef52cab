// Carries out the plans of cleanup_plan.h in the background, so that pruning holds no save up.

#ifndef TFCKPT_STORE_BUCKET_CLEANER_H_
#define TFCKPT_STORE_BUCKET_CLEANER_H_

#include <deque>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/background_thread.h"
#include "io/url.h"
#include "os/mutex.h"
#include "store/bucket/cleanup_plan.h"
#include "tfckpt/internal/object_store.h"

namespace tfckpt::internal {

// One thread at a time. It has a thread only while it has work. A failure is logged, and the next
// commit plans the work again.
class Cleaner {
 public:
  explicit Cleaner(Url folder) : folder_(std::move(folder)) {}

  void start(std::shared_ptr<ObjectStore> store, std::vector<Cleanup> plan);
  void finish() { background_.join(); }

  bool is_busy_with(const std::string& checkpoint) const {
    return has_work_for(checkpoint, /*only_deletion=*/false);
  }

  // The checkpoints that need no longer be in the inventory's lists, since the last call.
  std::set<std::string> take_cleared();

 private:
  bool has_work_for(const std::string& checkpoint, bool only_deletion) const;
  void work(ObjectStore& store);
  absl::Status clean_all(ObjectStore& store, const std::vector<Cleanup>& plan);
  absl::Status clean(ObjectStore& store, const Cleanup& cleanup) const;

  const Url folder_;
  // Data files whose uploads have been looked for. That is done once, and again when their
  // reservation expires.
  std::set<std::string> searched_uploads_;

  mutable os::Mutex mutex_;
  // Each stays here until it is done.
  std::deque<std::vector<Cleanup>> plans_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> cleared_ ABSL_GUARDED_BY(mutex_);
  // Last, so that it ends before the rest is destroyed.
  BackgroundThread background_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_BUCKET_CLEANER_H_
