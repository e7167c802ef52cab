// Protobuf's text format, as far as the four fields of the state file need it.

#ifndef TFCKPT_FORMAT_RUN_STATE_TEXT_H_
#define TFCKPT_FORMAT_RUN_STATE_TEXT_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "tfckpt/checkpoint_state.h"

namespace tfckpt::internal {

// Accepts exactly what the C++ parser of Protobuf 3.21 does, and gives the fields as they stand.
// The last of several values wins, as in TensorFlow. DataLoss names the line and the cause.
absl::StatusOr<CheckpointState> parse_state_text(std::string_view text);

// As Protobuf prints it. Bytes outside ASCII become octal escapes, which every TensorFlow reads in
// any locale.
std::string print_state_text(const CheckpointState& state);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_RUN_STATE_TEXT_H_
