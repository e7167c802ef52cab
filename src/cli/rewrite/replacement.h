// What was true of a destination before it is written, and what becomes of each such thing.

#ifndef TFCKPT_CLI_REWRITE_REPLACEMENT_H_
#define TFCKPT_CLI_REWRITE_REPLACEMENT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cli/rewrite/destination.h"
#include "os/file_access.h"
#include "store/outside_change.h"
#include "tfckpt/file_system.h"

namespace tfckpt::cli {

class Replacement {
 public:
  // Refuses a destination that is taken (without --force), pinned, or a running Saver's. With
  // --force, the result keeps Savers off it. Changes nothing.
  static absl::StatusOr<Replacement> prepare(const Destination& to);

  // Whether `file`, of a source, is the index or single file that is to be replaced.
  bool replaces(const std::string& file) const;

  // The permissions that files may have while they are written.
  uint32_t allowed_permissions(const Origin& origin) const;

  // Call this just before the new checkpoint appears. It drops the metrics of the old one.
  absl::Status update_runs() const;

  // Call this once the new files are there. It gives them the old ones' permissions, and says
  // what has become of links.
  void finish() const;

 private:
  explicit Replacement(const Destination& to);

  // The files that are there now, the index first.
  absl::StatusOr<std::vector<std::string>> files() const;
  absl::Status look_at(const std::vector<std::string>& files);

  const Destination& to_;
  std::shared_ptr<FileSystem> fs_;
  std::string main_file_;
  std::vector<std::unique_ptr<FileLock>> locks_;
  std::vector<internal::Mention> mentions_;
  // With only the permissions that all the old files had.
  std::optional<os::FileAccess> access_;
  std::string warning_of_links_;
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_REWRITE_REPLACEMENT_H_
