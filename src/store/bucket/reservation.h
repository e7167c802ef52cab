// A reservation is a small object, written before a save's data, that gives one pair of a
// checkpoint's name and a shard count to that save alone. It goes when the save has committed. One
// that stays belongs to a save that failed, or to an earlier job whose requests may still arrive,
// so nobody uses that pair again until the reservation has expired.

#ifndef TFCKPT_STORE_BUCKET_RESERVATION_H_
#define TFCKPT_STORE_BUCKET_RESERVATION_H_

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "locate/run_directory.h"
#include "store/bucket/folder_snapshot.h"
#include "tfckpt/internal/object_store.h"

namespace tfckpt::internal {

struct Reservation {
  std::string checkpoint;
  int shard_count = 0;
};

// The base name of a reservation's object, and back.
std::string reservation_name(const RunDirectory& directory, const Reservation& reservation);
std::optional<Reservation> parse_reservation(const RunDirectory& directory, std::string_view name);

// The names of the checkpoints that have a reservation among `listed`.
std::set<std::string> reserved_checkpoints(const RunDirectory& directory,
                                           const FolderObjects& listed);

// Reserves a shard count of at least `needed` that no file or reservation of `checkpoint` has.
absl::StatusOr<int> reserve_shard_count(ObjectStore& store, const RunDirectory& directory,
                                        const FolderSnapshot& folder, const std::string& checkpoint,
                                        int needed);

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_BUCKET_RESERVATION_H_
