#include "store/bucket/reservation.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "io/bucket/requests.h"
#include "io/files.h"

namespace tfckpt::internal {
namespace {

// A step that is saved again takes a higher shard count each time, so that a late removal of its
// earlier data finds nothing. After so many, it goes back to the lowest that is free.
constexpr int kMostExtraShards = 16;

std::string reservation_start(const RunDirectory& directory) {
  return cat(".tfckpt-", directory.latest_filename, ".reserved-");
}

std::set<int> shard_counts_in_use(const RunDirectory& directory, const FolderObjects& listed,
                                  const std::string& checkpoint) {
  std::set<int> counts;
  for (const auto& [name, object] : listed) {
    const std::optional<Reservation> reserved = parse_reservation(directory, name);
    if (reserved && reserved->checkpoint == checkpoint) counts.insert(reserved->shard_count);
    if (!starts_with(name, checkpoint)) continue;
    const std::optional<CheckpointFile> file = parse_checkpoint_file(name);
    if (file && file->prefix == checkpoint) counts.insert(file->shard_count);
  }
  return counts;
}

}  // namespace

std::string reservation_name(const RunDirectory& directory, const Reservation& reservation) {
  return cat(reservation_start(directory), reservation.shard_count, "-", reservation.checkpoint);
}

std::optional<Reservation> parse_reservation(const RunDirectory& directory, std::string_view name) {
  if (!starts_with(name, ".") || !starts_with(name, reservation_start(directory)))
    return std::nullopt;
  name.remove_prefix(reservation_start(directory).size());
  const size_t dash = name.find('-');
  constexpr int kMostShards = 1 << 20;
  int count = 0;
  if (dash == std::string_view::npos || !absl::SimpleAtoi(to_absl(name.substr(0, dash)), &count) ||
      count < 1 || count > kMostShards) {
    return std::nullopt;
  }
  return Reservation{std::string(name.substr(dash + 1)), count};
}

std::set<std::string> reserved_checkpoints(const RunDirectory& directory,
                                           const FolderObjects& listed) {
  std::set<std::string> checkpoints;
  for (const auto& [name, object] : listed) {
    if (const auto reservation = parse_reservation(directory, name))
      checkpoints.insert(reservation->checkpoint);
  }
  return checkpoints;
}

absl::StatusOr<int> reserve_shard_count(ObjectStore& store, const RunDirectory& directory,
                                        const FolderSnapshot& folder, const std::string& checkpoint,
                                        int needed) {
  const std::set<int> taken = shard_counts_in_use(directory, folder.objects(), checkpoint);
  const int highest = taken.empty() ? 0 : *taken.rbegin();
  int count = highest < needed + kMostExtraShards ? std::max(needed, highest + 1) : needed;
  for (int refusals = 0;; ++count) {
    if (taken.count(count) != 0) continue;
    const std::string key = folder.key_of(reservation_name(directory, {checkpoint, count}));
    const absl::Status reserved =
        swap_object(store, key, bytes_of(unique_token()), kAbsent).status();
    if (reserved.ok()) return count;
    if (!absl::IsAlreadyExists(reserved) || ++refusals == kMostExtraShards) return reserved;
  }
}

}  // namespace tfckpt::internal
