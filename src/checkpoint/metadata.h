// The strings that a program stores with a checkpoint: their limit, and how two sets differ.

#ifndef TFCKPT_CHECKPOINT_METADATA_H_
#define TFCKPT_CHECKPOINT_METADATA_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tfckpt/restorer.h"

namespace tfckpt::internal {

using Metadata = std::map<std::string, std::string>;

// InvalidArgument if it is too large for an index.
absl::Status check_metadata(const Metadata& metadata);

// Sorted by key.
std::vector<MetadataChange> compare_metadata(const Metadata& before, const Metadata& after);

// `"a1" -> "b2"`, with `none` for a side that lacks the key. Long values are cut to where they
// begin to differ.
std::string describe_values(const MetadataChange& change);

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_METADATA_H_
