#include "store/bucket/cleanup_plan.h"

#include <map>
#include <utility>

#include "base/hash_table.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "io/files.h"
#include "io/path.h"

namespace tfckpt::internal {
namespace {

// A job that sleeps for longer than this, and then goes on, finds its data gone.
constexpr double kReservationSeconds = 24 * 3600;

// What a folder has of one checkpoint.
struct Remains {
  std::optional<ListedObject> index;
  std::vector<ListedObject> files;
  // By shard count: whether the reservation has expired.
  std::map<int, bool> reserved;
};

// Whether `name` is a probe or a claim that a kill has left, or a temporary file that came with the
// upload of a local run.
bool is_own_temporary(const RunDirectory& directory, std::string_view stem, std::string_view name) {
  const std::string_view target = temporary_stem(name);
  if (target.empty()) return false;
  return target == kProbeName || target == directory.latest_filename ||
         target == base_name(directory.ledger_path()) ||
         target == base_name(directory.claim_path()) ||
         has_stem(target.substr(0, target.rfind('.')), stem);
}

// Temporary objects that have expired go under the empty name.
std::map<std::string, Remains> remains_by_checkpoint(const RunDirectory& directory,
                                                     std::string_view stem,
                                                     const FolderObjects& listed) {
  // The store's own clock, as of the last time that the ledger was written.
  const auto ledger = listed.find(base_name(directory.ledger_path()));
  const double now = ledger == listed.end() ? 0 : ledger->second.modified;
  std::map<std::string, Remains> all;
  for (const auto& [name, object] : listed) {
    const bool expired = now - object.modified > kReservationSeconds;
    if (const std::optional<Reservation> reservation = parse_reservation(directory, name)) {
      if (has_stem(reservation->checkpoint, stem))
        all[reservation->checkpoint].reserved[reservation->shard_count] = expired;
    } else if (const auto file = parse_checkpoint_file(name);
               file && has_stem(file->prefix, stem)) {
      const ListedObject found{name, object.version,
                               file->kind == CheckpointFile::kShard ? file->shard_count : 0};
      if (file->kind == CheckpointFile::kIndex) {
        all[file->prefix].index = found;
      } else {
        all[file->prefix].files.push_back(found);
      }
    } else if (expired && is_own_temporary(directory, stem, name)) {
      all[""].files.push_back({name, object.version});
    }
  }
  return all;
}

}  // namespace

bool has_passed(const std::string& latest, const std::string& checkpoint) {
  return split_number(checkpoint).number < split_number(latest).number;
}

std::vector<Cleanup> plan_cleanup(const RunDirectory& directory, std::string_view stem,
                                  const FolderObjects& listed, const Inventory& committed,
                                  const std::optional<Reservation>& written) {
  const HashSet<std::string> to_delete(committed.to_delete.begin(), committed.to_delete.end());
  const HashSet<std::string> replaced(committed.replaced.begin(), committed.replaced.end());
  HashSet<std::string> recorded;
  for (const CheckpointRecord& record : committed.records) recorded.insert(record.name);
  std::map<std::string, Remains> all = remains_by_checkpoint(directory, stem, listed);

  std::vector<Cleanup> plan;
  for (auto& [name, remains] : all) {
    Cleanup cleanup;
    cleanup.checkpoint = name;
    const bool is_passed = has_passed(committed.latest, name);
    const bool is_written = written && written->checkpoint == name;
    const bool deletes_all = name.empty() || (is_passed && to_delete.contains(name));
    cleanup.clears_inventory =
        deletes_all || (replaced.contains(name) && !to_delete.contains(name));
    if (deletes_all) cleanup.index = remains.index;

    for (ListedObject& file : remains.files) {
      const auto reservation = remains.reserved.find(file.shard_count);
      const bool is_reserved = reservation != remains.reserved.end();
      const bool is_orphan = is_reserved && !remains.index && !recorded.contains(name);
      const bool is_superseded =
          is_written && file.shard_count != 0 && file.shard_count != written->shard_count;
      if (deletes_all || is_superseded || (is_orphan && (is_passed || reservation->second))) {
        cleanup.files.push_back(std::move(file));
      } else if (!is_written && remains.index && file.shard_count != 0 &&
                 (is_reserved ? reservation->second : replaced.contains(name))) {
        // Data that is still reserved stays, because its index may yet arrive.
        cleanup.files_if_unused.push_back(std::move(file));
      }
    }

    for (const auto& [count, expired] : remains.reserved) {
      if (is_written && count == written->shard_count) continue;
      for (int shard = 0; shard < count; ++shard)
        cleanup.uploads.push_back(shard_path(name, shard, count));
      if (expired) cleanup.reservations.push_back(reservation_name(directory, {name, count}));
    }
    if (is_written) cleanup.reservations.push_back(reservation_name(directory, *written));
    if (cleanup.clears_inventory || !cleanup.files.empty() || !cleanup.files_if_unused.empty() ||
        !cleanup.uploads.empty() || !cleanup.reservations.empty()) {
      plan.push_back(std::move(cleanup));
    }
  }
  return plan;
}

std::vector<Cleanup> plan_deletions(const RunDirectory& directory, std::string_view stem,
                                    const FolderObjects& listed, const Inventory& committed) {
  const HashSet<std::string> to_delete(committed.to_delete.begin(), committed.to_delete.end());
  std::vector<Cleanup> plan;
  for (auto& [name, remains] : remains_by_checkpoint(directory, stem, listed)) {
    if (!to_delete.contains(name) || !has_passed(committed.latest, name)) continue;
    Cleanup& cleanup = plan.emplace_back();
    cleanup.checkpoint = name;
    cleanup.index = std::move(remains.index);
    cleanup.files = std::move(remains.files);
    cleanup.clears_inventory = true;
  }
  return plan;
}

}  // namespace tfckpt::internal
