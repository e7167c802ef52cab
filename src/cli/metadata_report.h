// A checkpoint's metadata, as `ls`, `diff` and `history` print it.

#ifndef TFCKPT_CLI_METADATA_REPORT_H_
#define TFCKPT_CLI_METADATA_REPORT_H_

#include <ostream>
#include <vector>

#include "cli/json.h"
#include "saver/restore/metadata_changes.h"
#include "tfckpt/history.h"

namespace tfckpt::cli {

using internal::Metadata;

Json metadata_json(const Metadata& metadata);

// Each prints a blank line and a table, or nothing if that would be empty. Long values are cut.
void print_metadata(const Metadata& metadata, std::ostream& out);
void print_metadata_changes(const std::vector<MetadataChange>& changes, std::ostream& out);
// Each value once, at the checkpoint from which it holds.
void print_metadata_history(const std::vector<CheckpointInfo>& checkpoints, std::ostream& out);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_METADATA_REPORT_H_
