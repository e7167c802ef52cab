#include "tfckpt/saver.h"

#include <utility>

#include "base/out_of_memory.h"
#include "base/statuses.h"
#include "base/text.h"
#include "os/signals.h"
#include "saver/resume.h"
#include "saver/save/scheduler.h"
#include "tfckpt/internal/owning_process.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {

using internal::Mirror;
using internal::Pacer;

class TFCKPT_HIDDEN Saver::Impl : public internal::Scheduler {
 public:
  using Scheduler::Scheduler;

  bool inherited() const { return owner_.inherited(); }

  static absl::Status check_usable(const std::unique_ptr<Impl>& impl) {
    if (impl == nullptr) return absl::FailedPreconditionError("this Saver was moved from");
    if (!impl->inherited()) return absl::OkStatus();
    return absl::FailedPreconditionError(
        internal::cat("the Saver of ", impl->context().shown(impl->context().stem),
                      " belongs to the parent process; a forked child cannot use it"));
  }

  // Runs a call that is not const, once the save in flight has ended.
  template <typename Call>
  static auto when_idle(const std::unique_ptr<Impl>& impl, const Call& call) {
    return internal::unless_out_of_memory([&]() -> decltype(call()) {
      TFCKPT_RETURN_IF_ERROR(check_usable(impl));
      impl->wait_for_save();
      return internal::printable_status(call());
    });
  }

  void wait_for_save() {
    const Pacer::Stall stall(pacer());
    finish_pending();
  }

  absl::StatusOr<RestoreReport> note_restore(absl::StatusOr<RestoreReport> report) {
    if (report.ok()) pacer().went_on_from(report->step);
    return report;
  }

  absl::Status set_pinned(std::string_view path, bool pinned) {
    return context().ranks.on_chief([&]() -> absl::Status {
      Mirror* const mirror = context().mirror.get();
      std::string local(path);
      if (mirror != nullptr) {
        TFCKPT_ASSIGN_OR_RETURN(local, mirror->make_local(path));
      }
      const Mirror::LocalChange change(mirror);
      return context().store->set_pinned(local, pinned);
    });
  }

  absl::Status flush_mirror() {
    if (!context().has_mirror) return absl::OkStatus();
    const Pacer::Stall stall(pacer());
    return context().ranks.on_chief([&] { return context().mirror->flush(); });
  }

 private:
  internal::OwningProcess owner_;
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

absl::StatusOr<Saver> Saver::open(const Variables& variables, PathView prefix,
                                  SaverOptions options) {
  return internal::unless_out_of_memory([&]() -> absl::StatusOr<Saver> {
    TFCKPT_ASSIGN_OR_RETURN(internal::SaverContext context,
                            internal::SaverContext::open(variables, prefix, std::move(options)));
    return Saver(std::make_unique<Impl>(std::move(context)));
  });
}

Saver::Saver(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Saver::Saver(Saver&& other) noexcept = default;

Saver& Saver::operator=(Saver&& other) noexcept {
  Saver taken(std::move(other));
  std::swap(impl_, taken.impl_);
  return *this;
}

Saver::~Saver() { internal::abandon_if_inherited(impl_); }

absl::StatusOr<RestoreReport> Saver::restore_latest(const RestoreOptions& options) {
  return Impl::when_idle(impl_, [&] {
    return impl_->note_restore(internal::resume_latest(impl_->context(), options));
  });
}

absl::StatusOr<RestoreReport> Saver::rewind_to(PathView path, const RestoreOptions& options) {
  return Impl::when_idle(impl_, [&] {
    return impl_->note_restore(internal::resume_earlier(impl_->context(), path, options));
  });
}

absl::StatusOr<std::string> Saver::save(int64_t step, const SaveOptions& options) {
  const internal::SaveRequest request{step, options};
  return Impl::when_idle(impl_, [&] { return impl_->save(request); });
}

absl::Status Saver::save_async(int64_t step, const SaveOptions& options) {
  const internal::SaveRequest request{step, options};
  return Impl::when_idle(impl_, [&] { return impl_->save_in_background(request, false).status(); });
}

absl::StatusOr<bool> Saver::try_save_async(int64_t step, const SaveOptions& options) try {
  TFCKPT_RETURN_IF_ERROR(Impl::check_usable(impl_));
  TFCKPT_ASSIGN_OR_RETURN(const bool busy, impl_->any_rank_busy());
  if (busy) return false;
  TFCKPT_RETURN_IF_ERROR(save_async(step, options));
  return true;
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::StatusOr<bool> Saver::save_if_due(int64_t step, const SaveOptions& options) try {
  TFCKPT_RETURN_IF_ERROR(Impl::check_usable(impl_));
  TFCKPT_ASSIGN_OR_RETURN(const Pacer::Verdict verdict,
                          impl_->after_step(step, impl_->context().ranks));
  if (verdict.signal != 0) {
    absl::Status status = save(step, options).status();
    status.Update(wait());
    impl_->pacer().signals().wait_out_repeats();
    const std::string stopped =
        internal::cat("received ", os::signal_name(verdict.signal), " and stopped at step ", step);
    if (!status.ok()) return internal::annotate(status, stopped);
    return absl::CancelledError(stopped + ", which is saved");
  }
  if (verdict.due) {
    TFCKPT_RETURN_IF_ERROR(save_async(step, options));
  } else if (verdict.idle) {
    impl_->wait_for_save();  // It commits a save whose own thread could not.
  }
  return verdict.due;
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

bool Saver::is_due_here(int64_t step) {
  if (!impl_ || impl_->inherited()) return false;
  internal::Ranks this_rank;
  return impl_->after_step(step, this_rank).value_or(Pacer::Verdict()).due;
}

absl::Status Saver::stop_on_signals(const std::vector<int>& signals) {
  return Impl::when_idle(impl_, [&] {
    return impl_->context().ranks.all([&] { return impl_->pacer().signals().start(signals); });
  });
}

absl::StatusOr<OverlappedSave> Saver::save_overlapped(int64_t step, const SaveOptions& options) {
  const internal::SaveRequest request{step, options};
  OverlappedSave copy;
  TFCKPT_ASSIGN_OR_RETURN(
      copy.gate_, Impl::when_idle(impl_, [&] { return impl_->save_in_background(request, true); }));
  return copy;
}

absl::Status Saver::wait() {
  absl::Status status = wait_local();
  status.Update(Impl::when_idle(impl_, [&] { return impl_->flush_mirror(); }));
  return status;
}

absl::Status Saver::wait_local() {
  return Impl::when_idle(impl_, [&] {
    const Pacer::Stall stall(impl_->pacer());
    if (impl_->context().store) impl_->context().store->finish_deleting();
    return impl_->collect();
  });
}

bool Saver::saving() const { return impl_ && !impl_->inherited() && impl_->busy(); }

std::optional<SaveReport> Saver::last_save() const {
  if (!impl_ || impl_->inherited()) return std::nullopt;
  return impl_->last_save();
}

MirrorStatus Saver::mirror_status() const {
  if (!impl_ || impl_->inherited() || !impl_->context().mirror) return {};
  return impl_->context().mirror->status();
}

absl::Status Saver::pin(PathView path) {
  return Impl::when_idle(impl_, [&] { return impl_->set_pinned(path, true); });
}

absl::Status Saver::unpin(PathView path) {
  return Impl::when_idle(impl_, [&] { return impl_->set_pinned(path, false); });
}

}  // namespace tfckpt
