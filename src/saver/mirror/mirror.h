// SaverOptions::mirror as the rest of a Saver sees it: the thread that sends, its retries, and
// what it reports. SaverOptions::mirror has the promises.

#ifndef TFCKPT_SAVER_MIRROR_MIRROR_H_
#define TFCKPT_SAVER_MIRROR_MIRROR_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/background_thread.h"
#include "os/mutex.h"
#include "saver/mirror/fetcher.h"
#include "saver/mirror/run_pair.h"
#include "saver/mirror/sender.h"
#include "tfckpt/saver.h"

namespace tfckpt::internal {

// It has a thread only while the mirror is behind. Any thread may call status(), and one at a time
// the rest.
class Mirror final : private SenderHost {
 public:
  // Refuses a place that can never be a mirror, and sends no request. `local_store` must outlive
  // the result.
  static absl::StatusOr<std::unique_ptr<Mirror>> open(Store& local_store, const RunDirectory& local,
                                                      const std::string& stem,
                                                      const RetentionPolicy& retention,
                                                      const SaverOptions& options);
  // Flushes, and logs what could not be.
  ~Mirror() override;

  // Lives while the local run is being changed, and then has the mirror follow. It never waits for
  // the network. With a null mirror it does nothing, and so does Pause.
  class LocalChange {
   public:
    // `name` is the checkpoint that is being saved, if any.
    explicit LocalChange(Mirror* mirror, const std::string& name = "");
    LocalChange(const LocalChange&) = delete;
    LocalChange& operator=(const LocalChange&) = delete;
    ~LocalChange();

    void saved(int64_t step);

   private:
    Mirror* const mirror_;
  };

  // While it lives nothing is sent, and fetcher() may be used.
  class Pause {
   public:
    explicit Pause(Mirror* mirror);
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();

   private:
    Mirror* const mirror_;
  };

  Fetcher& fetcher() { return fetcher_; }
  // Notes a restore or a rewind, or with no step, a fresh start.
  void went_on_from(std::optional<int64_t> step);

  // A path to the local copy of the checkpoint at `path`. One that only the mirror has is fetched.
  absl::StatusOr<std::string> make_local(std::string_view path);

  // See Saver::wait().
  absl::Status flush();
  MirrorStatus status() const;
  // It is behind, and its last attempt has not failed.
  bool is_uploading() const;

 private:
  using Clock = std::chrono::steady_clock;

  Mirror(Store& local_store, RunPair pair, const RetentionPolicy& retention,
         const SaverOptions& options);

  News begin_look() override;
  bool local_has_changed() const override;
  absl::Status note_progress() override;
  void note_mirrored(int64_t step) override;

  void look_for_annotations();
  void start_if_behind();
  void stop_thread();
  void work();
  bool wait_for_work();
  void conclude(const absl::StatusOr<bool>& finished);
  absl::Status await_outcome();
  void await_last_outcome();
  void finish_at_exit();

  Store& local_store_;
  const Clock::duration timeout_;
  // These three are the thread's while it runs.
  RunPair pair_;
  Sender sender_;
  Fetcher fetcher_;

  mutable os::Mutex mutex_;
  os::ConditionVariable changed_;
  MirrorStatus status_ ABSL_GUARDED_BY(mutex_);
  // Counts the beginnings and the ends of local changes, so it is odd during one.
  uint64_t local_version_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t looked_at_version_ ABSL_GUARDED_BY(mutex_) = 0;
  std::set<std::string> saved_ ABSL_GUARDED_BY(mutex_);
  std::optional<int64_t> first_blind_step_ ABSL_GUARDED_BY(mutex_);
  bool restored_ ABSL_GUARDED_BY(mutex_) = false;
  // Another round is needed.
  bool behind_ ABSL_GUARDED_BY(mutex_) = false;
  bool running_ ABSL_GUARDED_BY(mutex_) = false;
  // The thread is to end, or has.
  bool paused_ ABSL_GUARDED_BY(mutex_) = false;
  // The last round failed.
  bool in_outage_ ABSL_GUARDED_BY(mutex_) = false;
  // Rounds that have failed in a row, counted afresh by each flush.
  int failures_ ABSL_GUARDED_BY(mutex_) = 0;
  Clock::time_point retry_at_ ABSL_GUARDED_BY(mutex_);
  Clock::time_point last_progress_ ABSL_GUARDED_BY(mutex_);
  // A flush has waited out the timeout, and neither run has moved since.
  bool given_up_ ABSL_GUARDED_BY(mutex_) = false;

  BackgroundThread background_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_MIRROR_MIRROR_H_
