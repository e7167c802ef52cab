#include "io/url.h"

#include <map>
#include <utility>

#include "absl/strings/ascii.h"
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
    const MutexLock lock(mutex_);
    openers_[std::string(scheme)] = std::move(open);
  }

  // Empty if there is none.
  ObjectStoreOpener find(const std::string& scheme) {
    const MutexLock lock(mutex_);
    const auto found = openers_.find(scheme);
    return found == openers_.end() ? nullptr : found->second;
  }

 private:
  Mutex mutex_;
  std::map<std::string, ObjectStoreOpener> openers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

void register_url_scheme(std::string_view scheme, ObjectStoreOpener open) {
  Schemes::get().add(scheme, std::move(open));
}

std::optional<Url> parse_url(std::string_view path) {
  constexpr std::string_view kSchemeCharacters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-.";
  const std::string_view scheme = path.substr(0, path.find_first_not_of(kSchemeCharacters));
  // One letter is a Windows drive.
  if (scheme.size() < 2 || !absl::ascii_isalpha(static_cast<unsigned char>(scheme[0])) ||
      !starts_with(path.substr(scheme.size()), "://")) {
    return std::nullopt;
  }
  path.remove_prefix(scheme.size() + 3);
  const size_t slash = path.find('/');
  return Url{absl::AsciiStrToLower(to_absl(scheme)), std::string(path.substr(0, slash)),
             std::string(slash == std::string_view::npos ? "" : path.substr(slash + 1))};
}

bool is_registered_scheme(const std::string& scheme) {
  return Schemes::get().find(scheme) != nullptr;
}

absl::StatusOr<std::shared_ptr<ObjectStore>> store_of(const Url& url) {
  if (const ObjectStoreOpener open = Schemes::get().find(url.scheme)) return open(url.bucket);
  const bool is_cloud = url.scheme == "s3" || url.scheme == "gs";
  return absl::InvalidArgumentError(cat("this program cannot open ", url.scheme, ":// URLs; ",
                                        is_cloud ? "link it with the CMake target tfckpt::cloud"
                                                 : "mount the storage, or give a FileSystem for it",
                                        ". For a local folder that is really called \"", url.scheme,
                                        ":\", start the path with \"./\""));
}

}  // namespace tfckpt::internal
