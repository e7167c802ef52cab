// Changes what the ledger says of one checkpoint: its pin and its metrics.

#ifndef TFCKPT_STORE_ANNOTATIONS_H_
#define TFCKPT_STORE_ANNOTATIONS_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "format/run/ledger.h"
#include "locate/run.h"
#include "locate/run_directory.h"
#include "store/committer.h"

namespace tfckpt::internal {

// It may be called more than once, on copies of the record.
using RecordEdit = absl::FunctionRef<void(CheckpointRecord& record, Lineage& lineage)>;

void set_pin(CheckpointRecord& record, Lineage& lineage, bool pinned);

// Commits `edit` to a run from committer.load(). A checkpoint that the run never named is adopted.
absl::Status commit_edit(Committer& committer, Run run, const std::string& name, RecordEdit edit);

// The same from outside, beside any Saver. NotFound if the checkpoint has been given up. One that
// has no record is left alone, unless the call `adopts` it.
absl::Status edit_beside_saver(const RunDirectory& place, const std::string& name, bool adopts,
                               RecordEdit edit);

// Takes in what another copy of the run has learnt of the same checkpoint: its metrics, and that it
// was unpinned there. Gives whether the metrics or the pin have changed.
bool take_annotations(CheckpointRecord& own, Lineage& own_lineage, const CheckpointRecord& other,
                      const Lineage& other_lineage);

// FailedPrecondition if the checkpoint has no record in `run`, but has one in the ledger of another
// state file of the directory.
absl::Status check_no_other_run_has(const RunDirectory& place, const Run& run,
                                    const std::string& name);

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_ANNOTATIONS_H_
