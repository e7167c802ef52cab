// What to delete from a run's folder after a commit. A pure function of what was listed before it.

#ifndef TFCKPT_STORE_BUCKET_CLEANUP_PLAN_H_
#define TFCKPT_STORE_BUCKET_CLEANUP_PLAN_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/run/ledger.h"
#include "locate/run_directory.h"
#include "store/bucket/folder_snapshot.h"
#include "store/bucket/reservation.h"

namespace tfckpt::internal {

// What temporary_path() extends for the scratch object of probe.h.
inline constexpr std::string_view kProbeName = ".tfckpt-probe";

// An object is deleted only at the version that was listed.
struct ListedObject {
  std::string name;
  std::string version;
  // 0 unless it is a data file.
  int shard_count = 0;
};

// The work for one checkpoint's name, in the order in which it is done.
struct Cleanup {
  std::string checkpoint;
  // Data files whose uploads may be unfinished.
  std::vector<std::string> uploads;
  std::optional<ListedObject> index;
  std::vector<ListedObject> files;
  // Data files to delete unless the index that is there by then uses them.
  std::vector<ListedObject> files_if_unused;
  std::vector<std::string> reservations;
  // Once it is done, the inventory need not list the checkpoint as to delete or replaced.
  bool clears_inventory = false;
};

// Whether a run has gone beyond a checkpoint's step. Until then nothing of it may be deleted: a job
// will probably save that step, and a removal that came late would hit the new files.
bool has_passed(const std::string& latest, const std::string& checkpoint);

// In the order of the checkpoints' names. `listed` must have been seen before the commit's write of
// the ledger, which proves that nothing in it is a later writer's. `committed` is the new
// inventory, and `written` the commit's own data.
std::vector<Cleanup> plan_cleanup(const RunDirectory& directory, std::string_view stem,
                                  const FolderObjects& listed, const Inventory& committed,
                                  const std::optional<Reservation>& written);

// The same for a visitor, who deletes only what the inventory gives up, and nothing that a running
// Saver may be writing.
std::vector<Cleanup> plan_deletions(const RunDirectory& directory, std::string_view stem,
                                    const FolderObjects& listed, const Inventory& committed);

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_BUCKET_CLEANUP_PLAN_H_
