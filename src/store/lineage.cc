#include "store/lineage.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/text.h"
#include "io/files.h"
#include "io/path.h"

namespace tfckpt::internal {
namespace {

// Forgets the oldest, so that the ledger stays small. Copies that are further apart are unrelated.
template <typename Entry>
void append_recent(std::vector<Entry>& entries, Entry entry) {
  constexpr size_t kMostEntries = 512;
  if (entries.size() >= kMostEntries) entries.erase(entries.begin());
  entries.push_back(std::move(entry));
}

}  // namespace

std::string begin_stretch(Lineage& lineage, int64_t from_step, bool unchecked) {
  append_recent(lineage.stretches, Stretch{unique_token(), 1, from_step, unchecked});
  return lineage.stretches.back().token;
}

void note_unpin(Lineage& lineage, const std::string& name) {
  if (!lineage.stretches.empty()) append_recent(lineage.unpins, cat(unique_token(), "/", name));
}

bool has_new_unpin(const Lineage& lineage, const Lineage& other, const std::string& name) {
  return std::any_of(lineage.unpins.begin(), lineage.unpins.end(), [&](const std::string& unpin) {
    return base_name(unpin) == name &&
           std::count(other.unpins.begin(), other.unpins.end(), unpin) == 0;
  });
}

std::string tip_of(const Lineage& lineage) {
  if (lineage.stretches.empty()) return "";
  return cat(lineage.stretches.back().token, "/", lineage.stretches.back().commits);
}

Lineage LineageWriter::next(const Lineage& found, bool goes_on, int64_t from_step) {
  Lineage lineage = found.stretches.empty() ? committed_ : found;
  if (lineage.stretches.empty() && !begins_) return lineage;
  if (goes_on && !lineage.stretches.empty() && lineage.stretches.back().token == own_stretch_) {
    ++lineage.stretches.back().commits;
  } else {
    own_stretch_ = begin_stretch(lineage, from_step, !mirror_checked_);
  }
  return lineage;
}

Kinship kinship_of(const Lineage& local, const Lineage& mirror) {
  for (auto ours = local.stretches.rbegin(); ours != local.stretches.rend(); ++ours) {
    const auto theirs =
        std::find_if(mirror.stretches.rbegin(), mirror.stretches.rend(),
                     [&](const Stretch& stretch) { return stretch.token == ours->token; });
    if (theirs == mirror.stretches.rend()) continue;

    Kinship kinship{true, ours->commits > theirs->commits, theirs->commits > ours->commits};
    for (auto later = ours.base(); later != local.stretches.end(); ++later) {
      kinship.local_has_more = true;
      kinship.local_unchecked |= later->unchecked;
      kinship.agree_until = std::min(kinship.agree_until, later->from_step);
    }
    for (auto later = theirs.base(); later != mirror.stretches.end(); ++later) {
      kinship.mirror_has_more = true;
      kinship.agree_until = std::min(kinship.agree_until, later->from_step);
    }
    return kinship;
  }
  return {};
}

}  // namespace tfckpt::internal
