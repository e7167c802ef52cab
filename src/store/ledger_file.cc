#include "store/ledger_file.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "base/text.h"
#include "format/run/ledger.h"
#include "io/files.h"
#include "io/path.h"
#include "store/committer.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

absl::StatusOr<std::string> LedgerFile::read() const {
  absl::StatusOr<std::string> bytes = retry_if_aborted(
      [&] { return read_file(*directory_.fs, directory_.ledger_path(), kMaxLedgerBytes); });
  return absl::IsNotFound(bytes.status()) ? std::string() : std::move(bytes);
}

// Steps 1 and 2.
absl::Status LedgerFile::propose(const std::string& proposal, std::string_view bytes) {
  const absl::Status status =
      replace_file(*directory_.fs, proposal, temporary_path(directory_.draft_path()), bytes);
  // A save that begins takes any draft for a leftover.
  return absl::IsNotFound(status) && !owns_ ? run_has_changed(directory_) : status;
}

// Step 3, for the writer of `proposal`, which may be empty.
absl::Status LedgerFile::clear_the_way(const std::vector<std::string>& files,
                                       const std::string& proposal) {
  const std::string ledger = base_name(directory_.ledger_path());
  const std::string claim = base_name(directory_.claim_path());
  const std::string own = base_name(proposal);
  std::vector<std::string> others;
  for (const std::string& file : files) {
    if (!starts_with(file, ledger) || file == own) continue;
    if (temporary_stem(file) == ledger) others.push_back(directory_.path_of(file));
    if (temporary_stem(file) != claim || owns_) continue;
    wait_out(directory_.path_of(file));
    return run_has_changed(directory_);
  }
  for (const std::string& other : others)
    TFCKPT_RETURN_IF_ERROR(remove_if_present(*directory_.fs, other));
  return absl::OkStatus();
}

// A claim that lasts is a dead Saver's. Removing a live one's costs it one more attempt at most.
void LedgerFile::wait_out(const std::string& claim) {
  constexpr int kLooks = 500;
  for (int look = 0; look < kLooks; ++look) {
    if (!directory_.fs->stat(claim).ok()) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  remove_quietly(*directory_.fs, claim);
}

absl::Status LedgerFile::swap(std::string_view expected, std::string_view bytes,
                              LastCheck last_check) {
  FileSystem& fs = *directory_.fs;
  const std::string proposal = temporary_path(directory_.ledger_path());
  absl::Cleanup withdraw = [&] { remove_quietly(fs, proposal); };
  TFCKPT_RETURN_IF_ERROR(propose(proposal, bytes));
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> files, fs.list(directory_.path));
  TFCKPT_RETURN_IF_ERROR(clear_the_way(files, proposal));
  TFCKPT_ASSIGN_OR_RETURN(const std::string found, read());
  if (found != expected) return run_has_changed(directory_);
  TFCKPT_RETURN_IF_ERROR(last_check(files));

  const absl::Status renamed = fs.rename(proposal, directory_.ledger_path());
  if (absl::IsNotFound(renamed)) {
    // NFS gives the same answer when it repeats a rename that has been made.
    TFCKPT_ASSIGN_OR_RETURN(const std::string now, read());
    if (now != bytes) return run_has_changed(directory_);
  } else {
    TFCKPT_RETURN_IF_ERROR(renamed);
  }
  std::move(withdraw).Cancel();
  drop_claim();
  return absl::OkStatus();
}

absl::Status LedgerFile::swap(std::string_view expected, std::string_view bytes) {
  return swap(expected, bytes, [](const auto& /*files*/) { return absl::OkStatus(); });
}

absl::StatusOr<std::vector<std::string>> LedgerFile::stop_other_swaps() {
  TFCKPT_ASSIGN_OR_RETURN(std::vector<std::string> files, directory_.fs->list(directory_.path));
  TFCKPT_RETURN_IF_ERROR(clear_the_way(files, ""));
  return files;
}

void LedgerFile::claim_next_turn() {
  // Each claim has a new name, so that an evaluator's patience starts afresh.
  const std::string earlier = std::exchange(claim_, temporary_path(directory_.claim_path()));
  directory_.fs->create(claim_).status().IgnoreError();
  if (!earlier.empty()) remove_quietly(*directory_.fs, earlier);
}

void LedgerFile::drop_claim() {
  if (!claim_.empty()) remove_quietly(*directory_.fs, claim_);
  claim_.clear();
}

bool LedgerFile::is_temporary(std::string_view name) const {
  const std::string_view target = temporary_stem(name);
  return !target.empty() && (target == base_name(directory_.ledger_path()) ||
                             target == base_name(directory_.draft_path()) ||
                             target == base_name(directory_.claim_path()));
}

}  // namespace tfckpt::internal
