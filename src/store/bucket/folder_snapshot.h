// A run's folder in a bucket as it was at one look, which takes a single round trip.
//
// Planning a save asks many small questions, and each would be a request of its own. This file
// system answers them from one listing, and from the state file and the ledger that came with it.
// Its versions are also what the commit's writes are conditional on.

#ifndef TFCKPT_STORE_BUCKET_FOLDER_SNAPSHOT_H_
#define TFCKPT_STORE_BUCKET_FOLDER_SNAPSHOT_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "io/url.h"
#include "locate/run_directory.h"
#include "tfckpt/file_system.h"
#include "tfckpt/internal/object_store.h"

namespace tfckpt::internal {

// Objects by their base names.
using FolderObjects = std::map<std::string, ObjectInfo>;

// It only reads. Its FileSystem methods may be called at once, but not beside the others.
class FolderSnapshot final : public FileSystem {
 public:
  // `directory` is a URL.
  explicit FolderSnapshot(const RunDirectory& directory);

  // If another writer may commit meanwhile, the listing must come `in_order`, after the two files,
  // so that it has all that they name. That takes a second round trip.
  absl::Status look(const std::shared_ptr<ObjectStore>& store, bool in_order);

  const Url& url() const { return url_; }
  std::string key_of(const std::string& name) const { return url_.folder() + name; }
  const FolderObjects& objects() const { return objects_; }
  // kAbsent if there is no such object.
  std::string version_of(const std::string& name) const;
  // Of the state file or the ledger; null if it is not there.
  const std::string* content_of(const std::string& name) const;

  // Notes an object that the caller has written since the look.
  void note_written(const std::string& name, std::string content, std::string version);

  absl::StatusOr<std::unique_ptr<ReadableFile>> open(const std::string& path) override;
  absl::StatusOr<FileInfo> stat(const std::string& path) override;
  absl::StatusOr<std::vector<std::string>> list(const std::string& directory) override;
  absl::StatusOr<std::unique_ptr<WritableFile>> create(const std::string& /*path*/) override {
    return read_only();
  }
  absl::Status make_directory(const std::string& /*path*/) override { return read_only(); }
  absl::Status rename(const std::string& /*from*/, const std::string& /*to*/) override {
    return read_only();
  }
  absl::Status remove(const std::string& /*path*/) override { return read_only(); }

 private:
  static absl::Status read_only() { return absl::InternalError("a snapshot cannot be written"); }
  // The base name of a path in the folder; none for a path elsewhere.
  std::optional<std::string> name_here(const std::string& path) const;

  const Url url_;
  std::shared_ptr<ObjectStore> store_;
  FolderObjects objects_;
  // Those of the state file and the ledger, or none for one that is not there.
  std::map<std::string, std::optional<std::string>> contents_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_BUCKET_FOLDER_SNAPSHOT_H_
