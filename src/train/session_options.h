// What a session makes of its options.

#ifndef TFCKPT_TRAIN_SESSION_OPTIONS_H_
#define TFCKPT_TRAIN_SESSION_OPTIONS_H_

#include "absl/status/statusor.h"
#include "tfckpt/monitored_session.h"

namespace tfckpt::internal {

// Checks the options and fills in what follows from them. `hooks` then holds all
// of this process's, in the order of their calls, and `summary_dir` is empty
// unless this process writes summaries.
absl::StatusOr<SessionOptions> resolve_session_options(SessionOptions options);

LoopOptions loop_options_of(const SessionOptions& options);

}  // namespace tfckpt::internal

#endif  // TFCKPT_TRAIN_SESSION_OPTIONS_H_
