// Statuses that travel between ranks.

#ifndef TFCKPT_TRAIN_MESSAGES_H_
#define TFCKPT_TRAIN_MESSAGES_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace tfckpt::internal {

// A status code, and a text that is the error's message or else a result.
struct RankMessage {
  absl::StatusCode code = absl::StatusCode::kOk;
  std::string text;

  // Never empty.
  std::string encode() const { return static_cast<char>(code) + text; }
  static RankMessage decode(std::string_view bytes) {
    if (bytes.empty()) return {absl::StatusCode::kInternal, "an empty message between ranks"};
    return {static_cast<absl::StatusCode>(bytes.front()), std::string(bytes.substr(1))};
  }
  absl::Status status() const { return absl::Status(code, text); }
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_TRAIN_MESSAGES_H_
