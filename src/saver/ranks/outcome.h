// How a result or an error travels from one rank to another.

#ifndef TFCKPT_SAVER_RANKS_OUTCOME_H_
#define TFCKPT_SAVER_RANKS_OUTCOME_H_

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace tfckpt::internal {

// An encoded message, or the reason why a rank has none.
using Outcome = absl::StatusOr<std::string>;

// Gives the value or the error's text, followed by the status code, so it is never empty.
inline std::string pack_outcome(Outcome outcome) {
  const auto code = static_cast<char>(outcome.status().code());
  std::string bytes = outcome.ok() ? *std::move(outcome) : std::string(outcome.status().message());
  bytes.push_back(code);
  return bytes;
}

inline Outcome unpack_outcome(std::string bytes) {
  if (bytes.empty()) return absl::InternalError("the ranks did not all make the same call");
  const auto code = static_cast<absl::StatusCode>(bytes.back());
  bytes.pop_back();
  if (code == absl::StatusCode::kOk) return bytes;
  return absl::Status(code, bytes);
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_RANKS_OUTCOME_H_
