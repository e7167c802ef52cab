// The strings that a program stores with a checkpoint.

#ifndef TFCKPT_CHECKPOINT_METADATA_H_
#define TFCKPT_CHECKPOINT_METADATA_H_

#include <map>
#include <string>

#include "absl/status/status.h"

namespace tfckpt::internal {

using Metadata = std::map<std::string, std::string>;

// InvalidArgument if it is too large for an index.
absl::Status check_metadata(const Metadata& metadata);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_METADATA_H_
