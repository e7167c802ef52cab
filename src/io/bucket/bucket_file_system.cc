#include "io/bucket/bucket_file_system.h"

#include <atomic>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "io/bucket/object_reader.h"
#include "io/bucket/object_writer.h"
#include "io/bucket/requests.h"
#include "io/files.h"
#include "io/url.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// Where a URL leads.
struct Place {
  Url url;
  std::shared_ptr<ObjectStore> store;
};

absl::StatusOr<Place> place_of(const std::string& path) {
  std::optional<Url> url = parse_url(path);
  if (!url)
    return absl::InvalidArgumentError(cat(quote(path), " is a local path, where a URL is needed"));
  TFCKPT_ASSIGN_OR_RETURN(std::shared_ptr<ObjectStore> store, store_of(*url));
  return Place{*std::move(url), std::move(store)};
}

absl::Status nothing_at(const std::string& path) {
  return absl::NotFoundError(cat("there is no object or folder ", path));
}

absl::Status not_an_object(const std::string& path) {
  return absl::FailedPreconditionError(cat(path, " is a bucket, not an object"));
}

// NotFound also for the bucket itself.
absl::StatusOr<ObjectInfo> head_of(const Place& place) {
  return place.url.key.empty() ? nothing_at(place.url.to_string())
                               : place.store->head(place.url.key);
}

// The names in a folder, or with a `most`, at least so many of them. Web consoles mark a folder
// with an empty object whose key ends in a slash; that makes it exist, but is no name in it.
absl::StatusOr<std::vector<std::string>> names_in(const Place& place, size_t most) {
  TFCKPT_ASSIGN_OR_RETURN(ObjectListing listing, place.store->list(place.url.folder(), most));
  std::set<std::string> names(listing.folders.begin(), listing.folders.end());
  for (ObjectListing::Entry& object : listing.objects) names.insert(std::move(object.name));
  if (names.empty() && !place.url.key.empty()) return nothing_at(place.url.to_string());
  // No path can spell these, and following one would lead out of the folder or in a circle.
  for (const char* name : {"", ".", ".."}) names.erase(name);
  return std::vector<std::string>(names.begin(), names.end());
}

absl::StatusOr<std::unique_ptr<WritableFile>> create_at(const std::string& path, bool replace) {
  TFCKPT_ASSIGN_OR_RETURN(Place place, place_of(path));
  if (place.url.key.empty()) return not_an_object(path);
  return create_object(std::move(place.store), place.url.key, path, replace);
}

// Null until the one instance is made. With it is_bucket() needs no memory, as clean-up code must
// not.
std::atomic<const FileSystem*> the_bucket_file_system{nullptr};

class BucketFileSystem final : public FileSystem {
 public:
  BucketFileSystem() { the_bucket_file_system = this; }

  absl::StatusOr<std::unique_ptr<ReadableFile>> open(const std::string& path) override {
    TFCKPT_ASSIGN_OR_RETURN(Place place, place_of(path));
    if (place.url.key.empty()) return not_an_object(path);
    return open_object(std::move(place.store), place.url.key, path);
  }

  absl::StatusOr<std::unique_ptr<WritableFile>> create(const std::string& path) override {
    return create_at(path, /*replace=*/false);
  }

  absl::StatusOr<FileInfo> stat(const std::string& path) override {
    TFCKPT_ASSIGN_OR_RETURN(const Place place, place_of(path));
    const absl::StatusOr<ObjectInfo> object = head_of(place);
    // Some tools mark a folder with an empty object of its very name.
    if (object.ok() && object->size > 0) return file_info_of(*object);
    if (!object.ok() && !absl::IsNotFound(object.status())) return object.status();
    const absl::Status folder = names_in(place, 1).status();
    if (absl::IsNotFound(folder) && object.ok()) return file_info_of(*object);
    TFCKPT_RETURN_IF_ERROR(folder);
    FileInfo info;
    info.is_directory = true;
    return info;
  }

  absl::StatusOr<std::vector<std::string>> list(const std::string& directory) override {
    TFCKPT_ASSIGN_OR_RETURN(const Place place, place_of(directory));
    return names_in(place, 0);
  }

  absl::Status make_directory(const std::string& path) override { return place_of(path).status(); }

  absl::Status sync_directory(const std::string& /*directory*/) override {
    return absl::OkStatus();
  }

  absl::Status rename(const std::string& from, const std::string& to) override {
    TFCKPT_ASSIGN_OR_RETURN(const Place source, place_of(from));
    TFCKPT_ASSIGN_OR_RETURN(const Place target, place_of(to));
    if (source.url.scheme != target.url.scheme || source.url.bucket != target.url.bucket) {
      return absl::InvalidArgumentError(
          cat("cannot rename ", from, " to ", to, ", which is in another bucket"));
    }
    const absl::StatusOr<ObjectInfo> object = head_of(source);
    if (object.ok()) return move_object(*source.store, source.url.key, *object, target.url.key);
    if (!absl::IsNotFound(object.status())) return object.status();
    TFCKPT_RETURN_IF_ERROR(names_in(source, 1).status());
    return move_folder(*source.store, source.url.folder(), target.url.folder());
  }

  absl::Status remove(const std::string& path) override {
    TFCKPT_ASSIGN_OR_RETURN(const Place place, place_of(path));
    const absl::StatusOr<ObjectInfo> object = head_of(place);
    if (object.ok()) return place.store->remove(place.url.key, std::nullopt);
    if (!absl::IsNotFound(object.status())) return object.status();
    TFCKPT_ASSIGN_OR_RETURN(const std::vector<std::string> names, names_in(place, 2));
    if (!names.empty() || place.url.key.empty()) {
      return absl::FailedPreconditionError(
          cat("cannot remove the folder ", path, ": it is not empty"));
    }
    return place.store->remove(place.url.folder(), std::nullopt);
  }

  absl::StatusOr<std::string> absolute(const std::string& path) override {
    TFCKPT_ASSIGN_OR_RETURN(const Place place, place_of(path));
    return place.url.to_string();
  }

 private:
  static absl::Status move_object(ObjectStore& store, const std::string& from,
                                  const ObjectInfo& object, const std::string& to) {
    if (from == to) return absl::OkStatus();
    TFCKPT_RETURN_IF_ERROR(store.copy(from, object, to));
    return store.remove(from, std::nullopt);
  }

  // The top comes last, since that is where a SavedModel has the file that makes it one.
  static absl::Status move_folder(ObjectStore& store, const std::string& from,
                                  const std::string& to) {
    TFCKPT_ASSIGN_OR_RETURN(const ObjectListing listing, store.list(from));
    for (const std::string& folder : listing.folders) {
      TFCKPT_RETURN_IF_ERROR(move_folder(store, cat(from, folder, "/"), cat(to, folder, "/")));
    }
    for (const ObjectListing::Entry& object : listing.objects) {
      TFCKPT_RETURN_IF_ERROR(move_object(store, from + object.name, object.info, to + object.name));
    }
    return absl::OkStatus();
  }
};

}  // namespace

std::shared_ptr<FileSystem> bucket_file_system() {
  // Never destroyed, since a save may outlast main().
  static const auto* const instance =
      new std::shared_ptr<FileSystem>(std::make_shared<BucketFileSystem>());
  return *instance;
}

bool is_bucket(const FileSystem& fs) { return &fs == the_bucket_file_system; }

absl::StatusOr<std::unique_ptr<WritableFile>> create_or_replace_object(const std::string& url) {
  return create_at(url, /*replace=*/true);
}

absl::Status copy_object(const std::string& from, const FileInfo& info, const std::string& to) {
  TFCKPT_ASSIGN_OR_RETURN(const Place source, place_of(from));
  TFCKPT_ASSIGN_OR_RETURN(const Place target, place_of(to));
  TFCKPT_ASSIGN_OR_RETURN(const ObjectInfo object, head_of(source));
  if (!is_unchanged(file_info_of(object), info))
    return absl::AbortedError(cat(from, " has changed since it was read"));
  return source.store->copy(source.url.key, object, target.url.key);
}

void abort_uploads_of(const std::string& url) {
  const absl::StatusOr<Place> place = place_of(url);
  if (!place.ok()) return;
  for (const Upload& upload :
       place->store->uploads_of(place->url.key).value_or(std::vector<Upload>())) {
    place->store->abort_upload(upload).IgnoreError();
  }
}

}  // namespace tfckpt::internal
