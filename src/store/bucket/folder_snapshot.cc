#include "store/bucket/folder_snapshot.h"

#include <array>
#include <utility>

#include "base/text.h"
#include "format/run/ledger.h"
#include "io/bucket/bucket_file_system.h"
#include "io/bucket/object_reader.h"
#include "io/bucket/requests.h"
#include "io/path.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {

FolderSnapshot::FolderSnapshot(const RunDirectory& directory)
    : url_(parse_url(directory.path).value_or(Url())) {
  contents_[directory.latest_filename];
  contents_[base_name(directory.ledger_path())];
}

absl::Status FolderSnapshot::look(const std::shared_ptr<ObjectStore>& store, bool in_order) {
  const std::array<std::string, 2> names = {contents_.begin()->first, contents_.rbegin()->first};
  std::array<absl::StatusOr<ObjectStart>, 2> files;
  ObjectListing listing;
  const auto list = [&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(listing, store->list(url_.folder()));
    return absl::OkStatus();
  };
  TFCKPT_RETURN_IF_ERROR(request_all(*store, in_order ? 2 : 3, [&](size_t task) {
    if (task == 2) return list();
    // The ledger's limit is the higher one. Whoever reads a longer file refuses it by its size.
    files[task] = store->get(key_of(names[task]), kMaxLedgerBytes);
    return absl::IsNotFound(files[task].status()) ? absl::OkStatus() : files[task].status();
  }));
  if (in_order) TFCKPT_RETURN_IF_ERROR(list());

  store_ = store;
  objects_.clear();
  for (ObjectListing::Entry& object : listing.objects) {
    if (!object.name.empty()) objects_.emplace(std::move(object.name), std::move(object.info));
  }
  for (size_t i = 0; i < names.size(); ++i) {
    objects_.erase(names[i]);
    contents_[names[i]].reset();
    if (!files[i].ok()) continue;
    objects_.emplace(names[i], std::move(files[i]->info));
    contents_[names[i]] = std::move(files[i]->bytes);
  }
  return absl::OkStatus();
}

std::string FolderSnapshot::version_of(const std::string& name) const {
  const auto object = objects_.find(name);
  return object == objects_.end() ? kAbsent : object->second.version;
}

const std::string* FolderSnapshot::content_of(const std::string& name) const {
  const auto content = contents_.find(name);
  return content != contents_.end() && content->second ? &*content->second : nullptr;
}

void FolderSnapshot::note_written(const std::string& name, std::string content,
                                  std::string version) {
  ObjectInfo& object = objects_[name];
  object.size = content.size();
  object.version = std::move(version);
  if (contents_.count(name) != 0) contents_[name] = std::move(content);
}

std::optional<std::string> FolderSnapshot::name_here(const std::string& path) const {
  const std::optional<Url> folder = parse_url(directory_name(path));
  if (!folder || folder->to_string() != url_.to_string() || base_name(path).empty())
    return std::nullopt;
  return base_name(path);
}

absl::StatusOr<std::unique_ptr<ReadableFile>> FolderSnapshot::open(const std::string& path) {
  const std::optional<std::string> name = name_here(path);
  if (name && objects_.count(*name) == 0) return stat(path).status();
  const std::string* const content = name ? content_of(*name) : nullptr;
  if (content == nullptr) return bucket_file_system()->open(path);
  return open_object(store_, key_of(*name), path, {objects_.at(*name), *content});
}

absl::StatusOr<FileInfo> FolderSnapshot::stat(const std::string& path) {
  const std::optional<std::string> name = name_here(path);
  if (!name) return bucket_file_system()->stat(path);
  const auto object = objects_.find(*name);
  if (object == objects_.end()) return absl::NotFoundError(cat("there is no object ", path));
  return file_info_of(object->second);
}

absl::StatusOr<std::vector<std::string>> FolderSnapshot::list(const std::string& directory) {
  if (!name_here(join_path(directory, "any"))) return bucket_file_system()->list(directory);
  std::vector<std::string> names;
  names.reserve(objects_.size());
  for (const auto& [name, object] : objects_) names.push_back(name);
  return names;
}

}  // namespace tfckpt::internal
