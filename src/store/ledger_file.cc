#include "store/ledger_file.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/text.h"
#include "format/run/ledger.h"
#include "io/files.h"
#include "io/path.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

absl::StatusOr<std::string> LedgerFile::read() const {
  absl::StatusOr<std::string> bytes =
      read_file(*directory_.fs, directory_.ledger_path(), kMaxLedgerBytes);
  return absl::IsNotFound(bytes.status()) ? std::string() : std::move(bytes);
}

// Steps 1 and 2.
absl::Status LedgerFile::propose(const std::string& proposal, std::string_view bytes) {
  const absl::Status status =
      replace_file(*directory_.fs, proposal, temporary_path(directory_.draft_path()), bytes);
  // A save that begins takes any draft for a leftover.
  return absl::IsNotFound(status) && role_ == Role::kAnnotator ? run_has_changed(directory_)
                                                               : status;
}

// Step 3, for the writer of `proposal`, which may be empty.
absl::StatusOr<std::vector<std::string>> LedgerFile::clear_the_way(const std::string& proposal) {
  TFCKPT_ASSIGN_OR_RETURN(std::vector<std::string> files, directory_.fs->list(directory_.path));
  if (role_ == Role::kAnnotator && claim_.stand_back(files)) return run_has_changed(directory_);
  const std::string ledger = base_name(directory_.ledger_path());
  const std::string own = base_name(proposal);
  for (const std::string& file : files) {
    if (starts_with(file, ledger) && temporary_stem(file) == ledger && file != own)
      TFCKPT_RETURN_IF_ERROR(remove_if_present(*directory_.fs, directory_.path_of(file)));
  }
  way_is_clear_ = true;
  return files;
}

// Step 3 where it is needed, and the notice.
absl::StatusOr<std::vector<std::string>> LedgerFile::stop_rivals_of(const std::string& proposal) {
  constexpr size_t kLargeDirectory = 1000;
  FileSystem& fs = *directory_.fs;
  const std::string notice = cat(directory_.ledger_path(), "-notice");
  if (role_ != Role::kSaver) {
    const absl::Status left = fs.create(notice).status();
    if (!absl::IsAlreadyExists(left)) TFCKPT_RETURN_IF_ERROR(left);
  } else if (file_count_ >= kLargeDirectory) {
    if (!absl::IsNotFound(fs.stat(notice).status())) {
      way_is_clear_ = false;
      remove_quietly(fs, notice);
    }
    if (way_is_clear_) return std::vector<std::string>();
  }
  return clear_the_way(proposal);
}

absl::Status LedgerFile::swap(std::string_view expected, std::string_view bytes,
                              LastCheck last_check) {
  FileSystem& fs = *directory_.fs;
  const std::string proposal = temporary_path(directory_.ledger_path());
  absl::Cleanup withdraw = [&] { remove_quietly(fs, proposal); };
  TFCKPT_RETURN_IF_ERROR(propose(proposal, bytes));
  TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> files, stop_rivals_of(proposal));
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
  claim_.drop();
  return absl::OkStatus();
}

absl::Status LedgerFile::swap(std::string_view expected, std::string_view bytes) {
  return swap(expected, bytes, [](const auto& /*files*/) { return absl::OkStatus(); });
}

absl::StatusOr<std::vector<std::string>> LedgerFile::stop_other_swaps() {
  return clear_the_way("");
}

bool LedgerFile::is_temporary(std::string_view name) const {
  const std::string_view target = temporary_stem(name);
  return !target.empty() && (target == base_name(directory_.ledger_path()) ||
                             target == base_name(directory_.draft_path()) ||
                             target == base_name(directory_.claim_path()));
}

}  // namespace tfckpt::internal
