// Where a run lives, and what its own files there are called.

#ifndef TFCKPT_LOCATE_RUN_DIRECTORY_H_
#define TFCKPT_LOCATE_RUN_DIRECTORY_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "io/bucket/bucket_file_system.h"
#include "io/path.h"
#include "tfckpt/file_system.h"

namespace tfckpt::internal {

// A directory and one of its state files.
struct RunDirectory {
  // InvalidArgument unless `latest_filename` can be a state file's name.
  static absl::StatusOr<RunDirectory> at(const std::shared_ptr<FileSystem>& file_system,
                                         std::string_view directory,
                                         std::string_view latest_filename);

  std::string path_of(std::string_view name) const { return join_path(path, name); }
  std::string state_path() const { return path_of(latest_filename); }
  std::string ledger_path() const { return hidden_path(latest_filename, ".ledger"); }
  std::string state_lock_path() const { return hidden_path(latest_filename, ".state-lock"); }
  std::string prefix_lock_path(std::string_view stem) const {
    return hidden_path(stem, ".prefix-lock");
  }
  // What temporary_path() extends for a state file in the making.
  std::string new_state_path() const { return hidden_path(latest_filename, ".state"); }
  // The same for a ledger, and for a Saver's claim to write the next one; see store/ledger_file.h.
  std::string draft_path() const { return hidden_path(latest_filename, ".ledger-draft"); }
  std::string claim_path() const { return hidden_path(latest_filename, ".ledger-claim"); }

  std::shared_ptr<FileSystem> fs;
  // Never empty.
  std::string path;
  std::string latest_filename;
  // The path cannot tell, since a user's own FileSystem may take URLs. It also holds for a
  // committer's view of a bucket, whose `fs` is another.
  bool in_bucket = fs != nullptr && is_bucket(*fs);

 private:
  std::string hidden_path(std::string_view owner, std::string_view ending) const;
};

// The state file whose ledger has this name, or "" if it is no ledger's.
std::string_view state_file_of_ledger(std::string_view name);

// Whether a checkpoint's base name is `stem`, with or without a step. A stem is the base name of
// a Saver's prefix: "model.ckpt" for "model.ckpt-300".
bool has_stem(std::string_view name, std::string_view stem);

// Whether a state file's entry, as read_state() gives it, is in another directory.
inline bool is_elsewhere(std::string_view name) { return has_separator(name); }

}  // namespace tfckpt::internal

#endif  // TFCKPT_LOCATE_RUN_DIRECTORY_H_
