// How two sets of metadata differ.

#ifndef TFCKPT_SAVER_RESTORE_METADATA_CHANGES_H_
#define TFCKPT_SAVER_RESTORE_METADATA_CHANGES_H_

#include <string>
#include <vector>

#include "checkpoint/metadata.h"
#include "tfckpt/restorer.h"

namespace tfckpt::internal {

// Sorted by key.
std::vector<MetadataChange> compare_metadata(const Metadata& before, const Metadata& after);

// `"a1" -> "b2"`, with `none` for a side that lacks the key. Long values are cut to where they
// begin to differ.
std::string describe_values(const MetadataChange& change);

}  // namespace tfckpt::internal

#endif  // TFCKPT_SAVER_RESTORE_METADATA_CHANGES_H_
