#include "tfckpt/monitored_session.h"

#include <algorithm>
#include <exception>
#include <limits>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/format_text.h"
#include "base/out_of_memory.h"
#include "base/statuses.h"
#include "base/text.h"
#include "checkpoint/reserved_names.h"
#include "io/path.h"
#include "os/per_process.h"
#include "tfckpt/internal/owning_process.h"
#include "tfckpt/log.h"
#include "tfckpt/status_macros.h"
#include "tfckpt/watcher.h"
#include "train/bound_step.h"
#include "train/exception_guard.h"
#include "train/session_options.h"

namespace tfckpt {

class TFCKPT_HIDDEN MonitoredSession::Impl {
 public:
  Impl(const Variables& variables, SessionOptions options)
      : options_(std::move(options)), hooks_(variables_, internal::loop_options_of(options_)) {
    variables_.include(variables);
  }
  ~Impl();

  absl::Status open();
  absl::Status run(const std::function<absl::Status(Step&)>& body);
  absl::Status close(const absl::Status& outcome);
  // FailedPrecondition unless `impl` is this process's, open and between two steps.
  static absl::Status check_usable(const Impl* impl, const char* call);
  // The context of `impl`, or of no run at all if that is null.
  static RunContext& context_of(Impl* impl);

  HookList& hooks() { return hooks_; }
  bool inherited() const { return owner_.inherited(); }
  bool closed() const { return closed_; }
  const RestoreReport& report() const { return report_; }

 private:
  absl::Status start();
  absl::Status restore();
  absl::Status wait_for_chief();
  absl::Status start_hooks();
  int64_t expected_step() const;
  absl::StatusOr<int64_t> advance_step();
  absl::Status recover(const absl::Status& failure);
  void log_on_chief(const std::string& message) const;

  // The user's variables, and those that the hooks add for their own state.
  Variables variables_;
  SessionOptions options_;
  HookList hooks_;
  std::optional<Saver> saver_;
  std::optional<SummaryWriter> writer_;
  RestoreReport report_;

  std::optional<internal::BoundStep> bound_step_;
  bool body_advances_step_ = !options_.advance_global_step;
  int64_t stride_ = 1;

  internal::OwningProcess owner_;
  bool running_ = false;
  bool closed_ = false;
  int recoveries_ = 0;
  const int exceptions_at_open_ = std::uncaught_exceptions();
};

MonitoredSession::Impl::~Impl() {
  if (closed_) return;
  const absl::Status outcome = std::uncaught_exceptions() > exceptions_at_open_
                                   ? internal::ExceptionGuard::thrown()
                                   : absl::OkStatus();
  const absl::Status status = internal::ExceptionGuard().call([&] { return close(outcome); });
  if (status.ok()) return;
  internal::ignoring_out_of_memory([&] {
    log_message(LogLevel::kError, absl::StrCat("while closing the session: ", status.message()));
  });
}

void MonitoredSession::Impl::log_on_chief(const std::string& message) const {
  if (options_.is_chief) log_message(LogLevel::kInfo, message);
}

absl::Status MonitoredSession::Impl::open() {
  internal::ExceptionGuard guard;
  const absl::Status status = guard.call([&] { return start(); });
  // Closing also tells the other ranks to stop, if only this one failed.
  if (!status.ok()) guard.call([&] { return close(status); }).IgnoreError();
  return guard.release(status);
}

absl::Status MonitoredSession::Impl::start() {
  const bool saves = !options_.checkpoint_dir.empty() && (options_.is_chief || options_.group);
  TFCKPT_RETURN_IF_ERROR(hooks_.begin(&options_.saver));
  if (saves) {
    // The basename is appended as text, so that even one with a leading slash stays inside.
    const std::string prefix =
        internal::join_path(options_.checkpoint_dir, "") + options_.checkpoint_basename;
    TFCKPT_ASSIGN_OR_RETURN(saver_, Saver::open(variables_, prefix, options_.saver));
  }
  TFCKPT_RETURN_IF_ERROR(restore());
  if (report_.prefix.empty() && options_.init_fn) TFCKPT_RETURN_IF_ERROR(options_.init_fn());

  // The writer opens after the Saver, so that a process which is refused the directory's lock
  // leaves no event file in it.
  if (!options_.summary_dir.empty()) {
    TFCKPT_ASSIGN_OR_RETURN(writer_, SummaryWriter::open(options_.summary_dir, options_.summary));
  }
  TFCKPT_RETURN_IF_ERROR(start_hooks());
  if (!writer_) return absl::OkStatus();
  const absl::Status drawn =
      options_.graph ? writer_->graph(*options_.graph) : writer_->graph(variables_);
  hooks_.context().note_summary_status(drawn);
  return hooks_.step().status();
}

absl::Status MonitoredSession::Impl::restore() {
  if (saver_) {
    TFCKPT_ASSIGN_OR_RETURN(report_, saver_->restore_latest(options_.restore));
  } else if (!options_.checkpoint_dir.empty()) {
    TFCKPT_RETURN_IF_ERROR(wait_for_chief());
  } else if (!options_.saver.init_from.empty()) {
    RestoreOptions warm = options_.saver.init_options;
    warm.file_system = options_.saver.file_system;
    warm.transfer = options_.saver.transfer;
    // As in a Saver's warm start, the other run's step and bookkeeping stay behind.
    TFCKPT_ASSIGN_OR_RETURN(const std::vector<TensorView> views, variables_.views());
    for (const TensorView& view : views) {
      if (internal::is_bookkeeping(view.name)) warm.exclude.push_back(view.name);
    }
    TFCKPT_ASSIGN_OR_RETURN(report_, Restorer(variables_, warm).restore(options_.saver.init_from));
    report_.init_prefix = std::exchange(report_.prefix, "");
    report_.step = 0;
  }
  if (report_.prefix.empty()) return absl::OkStatus();
  log_on_chief(internal::format_text("resuming at step %d from %s", report_.step, report_.prefix));
  return absl::OkStatus();
}

absl::Status MonitoredSession::Impl::wait_for_chief() {
  WatchOptions watch;
  watch.timeout_secs = options_.max_wait_secs;
  watch.poll_secs = 0.1;
  watch.reader.latest_filename = options_.saver.latest_filename;
  watch.reader.transfer = options_.saver.transfer;
  watch.reader.file_system = options_.saver.file_system;
  const auto reader = wait_for_new_checkpoint(options_.checkpoint_dir, "", watch);
  TFCKPT_RETURN_IF_ERROR(
      internal::annotate(reader.status(), "this worker waited for the chief's first checkpoint"));
  TFCKPT_ASSIGN_OR_RETURN(report_, Restorer(variables_, options_.restore).restore(*reader));
  return absl::OkStatus();
}

absl::Status MonitoredSession::Impl::start_hooks() {
  TFCKPT_ASSIGN_OR_RETURN(bound_step_, internal::BoundStep::find(variables_));
  if (bound_step_) TFCKPT_RETURN_IF_ERROR(bound_step_->set(report_.step));
  return hooks_.after_restore(report_, saver_ ? &*saver_ : nullptr, writer_ ? &*writer_ : nullptr);
}

absl::Status MonitoredSession::Impl::check_usable(const Impl* impl, const char* call) try {
  const auto refuse = [call](const char* why) {
    return absl::FailedPreconditionError(absl::StrCat(call, " was called", why));
  };
  if (impl == nullptr) return refuse(", but the session was moved from");
  if (impl->inherited()) return refuse(" in a forked child, but the session is its parent's");
  if (impl->closed_) return refuse(", but the session is already closed");
  return impl->running_ ? refuse(" in a step") : absl::OkStatus();
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

RunContext& MonitoredSession::Impl::context_of(Impl* impl) {
  struct NoRun {
    Variables variables;
    HookList hooks{variables, {}};
  };
  return (impl != nullptr ? impl->hooks_ : os::per_process<NoRun>().hooks).context();
}

// The step that the next iteration will reach, if the body adds as many steps as it last did.
int64_t MonitoredSession::Impl::expected_step() const {
  const RunContext& run = hooks_.context();
  const int64_t limit = run.last_step().value_or(std::numeric_limits<int64_t>::max());
  return run.global_step() < limit - stride_ ? run.global_step() + stride_ : limit;
}

absl::StatusOr<int64_t> MonitoredSession::Impl::advance_step() {
  const int64_t before = hooks_.context().global_step();
  if (bound_step_) {
    const int64_t now = bound_step_->get();
    if (now < before) {
      return absl::FailedPreconditionError(
          internal::format_text("the body moved \"global_step\" back, from %d to %d", before, now));
    }
    if (now > before) {
      body_advances_step_ = true;
      stride_ = now - before;
    }
    if (body_advances_step_) return now;
  }
  if (before == std::numeric_limits<int64_t>::max()) {
    return absl::FailedPreconditionError("the global step is at the largest int64");
  }
  if (bound_step_) TFCKPT_RETURN_IF_ERROR(bound_step_->set(before + 1));
  return before + 1;
}

absl::Status MonitoredSession::Impl::run(const std::function<absl::Status(Step&)>& body) {
  const RunContext& context = hooks_.context();
  if (context.stop_reason() != StopReason::kNone) {
    return internal::unless_out_of_memory([&] {
      return absl::FailedPreconditionError(
          absl::StrCat("run() was called, but the session has stopped: ", context.stop_message()));
    });
  }
  running_ = true;
  internal::ExceptionGuard guard;
  absl::Status status = guard.call([&] {
    const int64_t expected = expected_step();
    TFCKPT_RETURN_IF_ERROR(hooks_.step_begin(expected));
    const absl::Status outcome = guard.hold([&] { return body(hooks_.step()); });
    if (internal::is_end_of_input(outcome) && bound_step_) {
      // The body may have counted the step before it found no input for it.
      TFCKPT_RETURN_IF_ERROR(bound_step_->set(context.global_step()));
    }
    TFCKPT_RETURN_IF_ERROR(outcome);
    TFCKPT_ASSIGN_OR_RETURN(const int64_t reached, advance_step());
    return hooks_.step_end(expected, reached);
  });
  status = guard.call([&] { return hooks_.post_step(status); });
  if (!status.ok() && !guard.caught()) status = guard.call([&] { return recover(status); });
  running_ = false;
  return guard.release(std::move(status));
}

absl::Status MonitoredSession::Impl::recover(const absl::Status& failure) {
  const bool transient = absl::IsAborted(failure) || absl::IsUnavailable(failure);
  if (!transient || recoveries_ >= options_.max_recoveries || options_.checkpoint_dir.empty() ||
      hooks_.context().stop_reason() != StopReason::kFailed) {
    return failure;
  }
  ++recoveries_;
  internal::warn("recovering (", recoveries_, " of at most ", options_.max_recoveries,
                 ") from: ", failure.message());
  TFCKPT_RETURN_IF_ERROR(restore());
  return report_.prefix.empty() ? failure : start_hooks();
}

absl::Status MonitoredSession::Impl::close(const absl::Status& outcome) {
  closed_ = true;
  internal::ExceptionGuard guard;
  absl::Status status = guard.call([&] { return hooks_.end(outcome); });
  if (writer_) status.Update(writer_->close());
  writer_.reset();
  saver_.reset();
  const RunContext& context = hooks_.context();
  if (context.stop_reason() != StopReason::kNone && context.stop_reason() != StopReason::kFailed) {
    log_on_chief(internal::format_text("stopped at step %d: %s", context.global_step(),
                                       context.stop_message()));
  }
  return guard.release(status);
}

absl::StatusOr<MonitoredSession> MonitoredSession::open(const Variables& variables,
                                                        SessionOptions options) try {
  TFCKPT_ASSIGN_OR_RETURN(options, internal::resolve_session_options(std::move(options)));
  auto impl = std::make_unique<Impl>(variables, std::move(options));
  TFCKPT_RETURN_IF_ERROR(impl->open());
  return MonitoredSession(std::move(impl));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

MonitoredSession::MonitoredSession(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
MonitoredSession::MonitoredSession(MonitoredSession&& other) noexcept = default;
MonitoredSession& MonitoredSession::operator=(MonitoredSession&& other) noexcept {
  MonitoredSession taken(std::move(other));
  std::swap(impl_, taken.impl_);
  return *this;
}

MonitoredSession::~MonitoredSession() { internal::abandon_if_inherited(impl_); }

absl::Status MonitoredSession::run_body(const std::function<absl::Status(Step&)>& body) {
  TFCKPT_RETURN_IF_ERROR(Impl::check_usable(impl_.get(), "run()"));
  return impl_->run(body);
}

absl::Status MonitoredSession::close() try {
  TFCKPT_RETURN_IF_ERROR(Impl::check_usable(impl_.get(), "close()"));
  return impl_->close(absl::OkStatus());
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status MonitoredSession::epoch_begin(int64_t epoch) {
  TFCKPT_RETURN_IF_ERROR(Impl::check_usable(impl_.get(), "epoch_begin()"));
  return impl_->hooks().epoch_begin(epoch);
}

absl::Status MonitoredSession::epoch_end(int64_t epoch) {
  TFCKPT_RETURN_IF_ERROR(Impl::check_usable(impl_.get(), "epoch_end()"));
  return impl_->hooks().epoch_end(epoch);
}

bool MonitoredSession::should_stop() const {
  return !impl_ || impl_->inherited() || impl_->closed() || context().should_stop();
}
RunContext& MonitoredSession::context() { return Impl::context_of(impl_.get()); }
const RunContext& MonitoredSession::context() const { return Impl::context_of(impl_.get()); }
const RestoreReport& MonitoredSession::restore_report() const {
  return impl_ ? impl_->report() : os::per_process<RestoreReport>();
}

}  // namespace tfckpt
