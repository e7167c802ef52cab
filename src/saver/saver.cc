// The Saver's calls, and the hand-over of a save to the background and back.

#include "tfckpt/saver.h"

#include <unistd.h>

#include <mutex>
#include <utility>

#include "base/text.h"
#include "saver/background.h"
#include "saver/context.h"
#include "saver/resuming.h"
#include "saver/save_job.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {

using internal::SaveJob;
using internal::SnapshotGate;

class Saver::Impl {
 public:
  explicit Impl(internal::SaverContext context) : context_(std::move(context)) {}

  ~Impl() {
    if (background_.join()) {
      log_message(LogLevel::kError, "a callback threw an exception during the last save");
    }
    if (!uncollected_.ok()) log_message(LogLevel::kError, internal::to_std(uncollected_.message()));
  }

  bool is_in_forked_child() const { return getpid() != process_; }

  // Waits until no save is in flight, after which the context is the caller's.
  static absl::StatusOr<Impl*> idle(const std::unique_ptr<Impl>& impl) {
    if (impl == nullptr) return absl::FailedPreconditionError("this Saver was moved from");
    if (impl->is_in_forked_child()) {
      return absl::FailedPreconditionError(
          internal::cat("the Saver of ", impl->context_.shown(impl->context_.stem),
                        " belongs to the parent process; a forked child cannot use it"));
    }
    if (const std::exception_ptr exception = impl->background_.join()) {
      std::rethrow_exception(exception);
    }
    return impl.get();
  }

  internal::SaverContext& context() { return context_; }
  bool busy() const { return background_.busy(); }
  absl::Status collect() { return std::exchange(uncollected_, absl::OkStatus()); }

  std::optional<SaveReport> last_save() const {
    const std::lock_guard lock(mutex_);
    return last_save_;
  }

  absl::StatusOr<std::string> save(int64_t step, const SaveOptions& options,
                                   SaveJob::Clock::time_point start) {
    return after_earlier([&]() -> absl::StatusOr<std::string> {
      TFCKPT_ASSIGN_OR_RETURN(const auto job, SaveJob::begin(context_, step, options, start));
      return finish(*job);
    });
  }

  // Gives the gate that the variables may change behind. It is null if they may at once, and is
  // never left shut after an error.
  absl::StatusOr<std::shared_ptr<SnapshotGate>> save_behind(int64_t step,
                                                            const SaveOptions& options,
                                                            SaveJob::Clock::time_point start,
                                                            bool overlapped) {
    std::shared_ptr<SnapshotGate> gate;
    const auto outcome = after_earlier([&]() -> absl::StatusOr<std::string> {
      TFCKPT_ASSIGN_OR_RETURN(const auto job, SaveJob::begin(context_, step, options, start));
      TFCKPT_ASSIGN_OR_RETURN(gate, job->take_snapshot(buffer_, overlapped));
      if (gate && background_.start([this, job] { finish_behind(*job); })) return "";
      internal::warn("saving step ", step, " synchronously: there is no ",
                     gate ? "thread to spare" : "memory for a snapshot");
      return finish(*job);
    });
    if (gate && !(overlapped && outcome.ok())) gate->wait();
    if (!outcome.ok()) return outcome.status();
    return gate;
  }

 private:
  // Saves whatever became of the save before, but reports that one's failure first.
  template <typename Save>
  absl::StatusOr<std::string> after_earlier(const Save& save) {
    const absl::Status earlier = collect();
    absl::StatusOr<std::string> outcome = save();
    if (earlier.ok()) return outcome;
    if (outcome.ok()) return earlier;
    return absl::Status(earlier.code(),
                        internal::cat(earlier.message(), "; then ", outcome.status().message()));
  }

  absl::StatusOr<std::string> finish(SaveJob& job) {
    TFCKPT_ASSIGN_OR_RETURN(const SaveReport report, job.finish());
    {
      const std::lock_guard lock(mutex_);
      last_save_ = report;
    }
    if (context_.options.on_commit) context_.options.on_commit(report);
    return report.prefix;
  }

  void finish_behind(SaveJob& job) {
    uncollected_ = internal::annotate(finish(job).status(), "a background save failed");
  }

  const pid_t process_ = getpid();
  // These three are the background thread's while it runs.
  internal::SaverContext context_;
  internal::Buffer buffer_;
  absl::Status uncollected_;

  mutable std::mutex mutex_;
  std::optional<SaveReport> last_save_;
  internal::Background background_;
};

OverlappedSave& OverlappedSave::operator=(OverlappedSave&& other) noexcept {
  if (this != &other) {
    before_update();
    gate_ = std::move(other.gate_);
  }
  return *this;
}

OverlappedSave::~OverlappedSave() { before_update(); }

void OverlappedSave::before_update() {
  if (gate_) std::exchange(gate_, nullptr)->wait();
}

absl::StatusOr<Saver> Saver::open(const Variables& variables, std::string_view prefix,
                                  SaverOptions options) {
  TFCKPT_ASSIGN_OR_RETURN(internal::SaverContext context,
                          internal::SaverContext::open(variables, prefix, std::move(options)));
  return Saver(std::make_unique<Impl>(std::move(context)));
}

Saver::Saver(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Saver::Saver(Saver&& other) noexcept = default;

Saver& Saver::operator=(Saver&& other) noexcept {
  Saver taken(std::move(other));
  std::swap(impl_, taken.impl_);
  return *this;
}

Saver::~Saver() {
  // A forked child has the parent's thread and locks only in name, so it must not end them.
  // NOLINTNEXTLINE(bugprone-unused-return-value)
  if (impl_ && impl_->is_in_forked_child()) impl_.release();
}

absl::StatusOr<RestoreReport> Saver::restore_latest(const RestoreOptions& options) {
  TFCKPT_ASSIGN_OR_RETURN(Impl* const impl, Impl::idle(impl_));
  return internal::resume_latest(impl->context(), options);
}

absl::StatusOr<RestoreReport> Saver::rewind_to(std::string_view path,
                                               const RestoreOptions& options) {
  TFCKPT_ASSIGN_OR_RETURN(Impl* const impl, Impl::idle(impl_));
  return internal::resume_earlier(impl->context(), path, options);
}

absl::StatusOr<std::string> Saver::save(int64_t step, const SaveOptions& options) {
  const auto start = SaveJob::Clock::now();
  TFCKPT_ASSIGN_OR_RETURN(Impl* const impl, Impl::idle(impl_));
  return impl->save(step, options, start);
}

absl::Status Saver::save_async(int64_t step, const SaveOptions& options) {
  const auto start = SaveJob::Clock::now();
  TFCKPT_ASSIGN_OR_RETURN(Impl* const impl, Impl::idle(impl_));
  return impl->save_behind(step, options, start, false).status();
}

absl::StatusOr<bool> Saver::try_save_async(int64_t step, const SaveOptions& options) {
  if (saving()) return false;
  TFCKPT_RETURN_IF_ERROR(save_async(step, options));
  return true;
}

absl::StatusOr<OverlappedSave> Saver::save_overlapped(int64_t step, const SaveOptions& options) {
  const auto start = SaveJob::Clock::now();
  TFCKPT_ASSIGN_OR_RETURN(Impl* const impl, Impl::idle(impl_));
  OverlappedSave copy;
  TFCKPT_ASSIGN_OR_RETURN(copy.gate_, impl->save_behind(step, options, start, true));
  return copy;
}

absl::Status Saver::wait() {
  TFCKPT_ASSIGN_OR_RETURN(Impl* const impl, Impl::idle(impl_));
  return impl->collect();
}

bool Saver::saving() const { return impl_ && !impl_->is_in_forked_child() && impl_->busy(); }

std::optional<SaveReport> Saver::last_save() const {
  if (!impl_ || impl_->is_in_forked_child()) return std::nullopt;
  return impl_->last_save();
}

absl::Status Saver::pin(std::string_view path) {
  TFCKPT_ASSIGN_OR_RETURN(Impl* const impl, Impl::idle(impl_));
  return impl->context().store->set_pinned(path, true);
}

absl::Status Saver::unpin(std::string_view path) {
  TFCKPT_ASSIGN_OR_RETURN(Impl* const impl, Impl::idle(impl_));
  return impl->context().store->set_pinned(path, false);
}

}  // namespace tfckpt
