#include "store/bucket/cleaner.h"

#include <algorithm>

#include "base/erase.h"
#include "base/out_of_memory.h"
#include "base/parallel.h"
#include "base/text.h"
#include "checkpoint/v2/v2_checkpoint.h"
#include "io/bucket/bucket_file_system.h"
#include "io/bucket/requests.h"
#include "io/path.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

void Cleaner::start(std::shared_ptr<ObjectStore> store, std::vector<Cleanup> plan) {
  for (Cleanup& cleanup : plan) {
    // Once a reservation is gone, nothing names its uploads.
    if (!cleanup.reservations.empty()) continue;
    erase_where(cleanup.uploads,
                [&](const std::string& name) { return !searched_uploads_.insert(name).second; });
  }
  // The listing may have shown what an earlier plan is still deleting.
  erase_where(plan, [&](const Cleanup& cleanup) {
    return cleanup.index && has_work_for(cleanup.checkpoint, /*only_deletion=*/true);
  });
  const std::function<void()> task = [this, store = std::move(store)] { work(*store); };
  {
    const os::MutexLock lock(mutex_);
    plans_.push_back(std::move(plan));
    if (plans_.size() > 1) return;
  }
  background_.join();
  if (!background_.start(task)) task();
}

bool Cleaner::has_work_for(const std::string& checkpoint, bool only_deletion) const {
  const os::MutexLock lock(mutex_);
  return std::any_of(plans_.begin(), plans_.end(), [&](const std::vector<Cleanup>& plan) {
    const auto found = std::partition_point(plan.begin(), plan.end(), [&](const Cleanup& cleanup) {
      return cleanup.checkpoint < checkpoint;
    });
    return found != plan.end() && found->checkpoint == checkpoint &&
           (found->index || !only_deletion);
  });
}

std::set<std::string> Cleaner::take_cleared() {
  const os::MutexLock lock(mutex_);
  return std::exchange(cleared_, {});
}

void Cleaner::work(ObjectStore& store) {
  const os::MutexLock lock(mutex_);
  for (; !plans_.empty(); plans_.pop_front()) {
    const std::vector<Cleanup>& plan = plans_.front();
    mutex_.unlock();
    unless_out_of_memory([&] { return clean_all(store, plan); }).IgnoreError();
    mutex_.lock();
  }
}

absl::Status Cleaner::clean_all(ObjectStore& store, const std::vector<Cleanup>& plan) {
  // Each may make many requests at once itself.
  const int at_once = std::min(store.settings().connections, 4);
  absl::Status status = parallel_for(plan.size(), at_once, [&](size_t i, int /*worker*/) {
    TFCKPT_RETURN_IF_ERROR(clean(store, plan[i]));
    const os::MutexLock lock(mutex_);
    if (plan[i].clears_inventory) cleared_.insert(plan[i].checkpoint);
    return absl::OkStatus();
  });
  if (!status.ok())
    warn("tidying up ", folder_.to_string(),
         " failed and is left to the next save: ", status.message());
  return status;
}

absl::Status Cleaner::clean(ObjectStore& store, const Cleanup& cleanup) const {
  const auto key_of = [&](const std::string& name) { return folder_.folder() + name; };
  TFCKPT_RETURN_IF_ERROR(request_all(store, cleanup.uploads.size(), [&](size_t i) -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(const std::vector<Upload> uploads,
                            store.uploads_of(key_of(cleanup.uploads[i])));
    for (const Upload& upload : uploads) TFCKPT_RETURN_IF_ERROR(store.abort_upload(upload));
    return absl::OkStatus();
  }));

  // The index goes first, so that none is ever without its data. If it is no longer the one that
  // was listed, somebody has saved that step again.
  if (cleanup.index) {
    const absl::Status removed =
        store.remove(key_of(cleanup.index->name), condition_for(store, cleanup.index->version));
    if (!removed.ok()) return absl::IsAlreadyExists(removed) ? absl::OkStatus() : removed;
  }

  std::vector<ListedObject> files = cleanup.files;
  if (!cleanup.files_if_unused.empty()) {
    const auto checkpoint = V2Checkpoint::open(*bucket_file_system(),
                                               join_path(folder_.to_string(), cleanup.checkpoint));
    if (!checkpoint.ok() && !is_damage(checkpoint.status())) return checkpoint.status();
    // Without a readable index nothing is provably unused.
    for (const ListedObject& file : cleanup.files_if_unused) {
      if (checkpoint.ok() && file.shard_count != (*checkpoint)->index().shard_count())
        files.push_back(file);
    }
  }
  TFCKPT_RETURN_IF_ERROR(request_all(store, files.size(), [&](size_t i) {
    const absl::Status removed =
        store.remove(key_of(files[i].name), condition_for(store, files[i].version));
    return absl::IsAlreadyExists(removed) ? absl::OkStatus() : removed;
  }));

  for (const std::string& name : cleanup.reservations)
    TFCKPT_RETURN_IF_ERROR(store.remove(key_of(name), std::nullopt));
  return absl::OkStatus();
}

}  // namespace tfckpt::internal
