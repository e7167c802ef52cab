#include "io/url.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "os/mutex.h"

namespace tfckpt::internal {
namespace {

class Schemes {
 public:
  // Never destroyed, since a save may outlast main().
  static Schemes& get() {
    static auto* const schemes = new Schemes;
    return *schemes;
  }

  void add(std::string_view scheme, ObjectStoreOpener open) {
    const os::MutexLock lock(mutex_);
    openers_[std::string(scheme)] = std::move(open);
  }

  // Empty if there is none.
  ObjectStoreOpener find(const std::string& scheme) {
    const os::MutexLock lock(mutex_);
    const auto found = openers_.find(scheme);
    return found == openers_.end() ? nullptr : found->second;
  }

 private:
  os::Mutex mutex_;
  std::map<std::string, ObjectStoreOpener> openers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

void register_url_scheme(std::string_view scheme, ObjectStoreOpener open) {
  Schemes::get().add(scheme, std::move(open));
}

size_t url_root_length(std::string_view path) {
  constexpr std::string_view kSchemeCharacters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-.";
  const size_t scheme = path.find("://");
  // One letter is a Windows drive.
  if (scheme == std::string_view::npos || scheme < 2 ||
      path.find_first_not_of(kSchemeCharacters) != scheme ||
      !absl::ascii_isalpha(static_cast<unsigned char>(path[0]))) {
    return 0;
  }
  return std::min(path.size(), path.find('/', scheme + 3));
}

std::optional<Url> parse_url(std::string_view path) {
  const std::string_view root = path.substr(0, url_root_length(path));
  if (root.empty()) return std::nullopt;
  std::vector<absl::string_view> parts;
  for (const absl::string_view part :
       absl::StrSplit(to_absl(path.substr(root.size())), '/', absl::SkipEmpty())) {
    if (part == ".." && !parts.empty()) parts.pop_back();
    if (part != ".." && part != ".") parts.push_back(part);
  }
  const size_t scheme = root.find(':');
  return Url{absl::AsciiStrToLower(to_absl(root.substr(0, scheme))),
             std::string(root.substr(scheme + 3)), absl::StrJoin(parts, "/")};
}

absl::StatusOr<std::shared_ptr<ObjectStore>> store_of(const Url& url) {
  if (const ObjectStoreOpener open = Schemes::get().find(url.scheme)) return open(url.bucket);
  const bool is_cloud = url.scheme == "s3" || url.scheme == "gs";
  return absl::FailedPreconditionError(cat(
      "cannot open ", quote(url.to_string()), ": this program knows no ", url.scheme, ":// URLs; ",
      is_cloud ? "link it with the CMake target tfckpt::cloud, or tfckpt-cloud by pkg-config"
               : "mount the storage, or give a FileSystem for it",
      ". For a local folder that is really called \"", url.scheme,
      ":\", start the path with \"./\""));
}

}  // namespace tfckpt::internal
