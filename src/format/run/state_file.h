// The `checkpoint` state file: Protobuf text with TensorFlow's four fields.

#ifndef TFCKPT_FORMAT_RUN_STATE_FILE_H_
#define TFCKPT_FORMAT_RUN_STATE_FILE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "tfckpt/checkpoint_state.h"

namespace tfckpt::internal {

inline constexpr uint64_t kMaxStateFileBytes = uint64_t{64} << 20;

// Gives the paths as they are spelled. Takes what TensorFlow takes, and the edits that
// docs/formats.md lists. Timestamps that do not pair up with the paths are dropped.
// DataLoss, with the line and the cause, if it makes no sense or names no checkpoint.
absl::StatusOr<CheckpointState> parse_state_file(std::string_view text);

std::string print_state_file(const CheckpointState& state);

// In a bucket the file ends with a comment, its mark, which TensorFlow passes over:
//
//   # tfckpt commit=<token> write=<token>
//
// The first token ties it to the ledger. The second makes each write of the file differ from all
// others, since a store may give equal bytes equal versions.
std::string with_mark(std::string_view text, std::string_view commit, std::string_view write);

// The commit's token; none if the text has no mark.
std::optional<std::string> marked_commit(std::string_view text);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_RUN_STATE_FILE_H_
