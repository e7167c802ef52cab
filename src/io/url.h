// URLs as paths, and the object stores behind them.

#ifndef TFCKPT_IO_URL_H_
#define TFCKPT_IO_URL_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "tfckpt/internal/object_store.h"

namespace tfckpt::internal {

// "s3://bucket/runs/a" taken apart. Nothing is percent-decoded, as in the AWS and Google tools.
struct Url {
  std::string scheme;
  std::string bucket;
  // With no slash at either end. Empty parts, "." and ".." are resolved, as in a local path.
  std::string key;

  std::string to_string() const { return scheme + "://" + bucket + (key.empty() ? "" : "/") + key; }
  // What the keys inside this folder start with.
  std::string folder() const { return key.empty() ? key : key + '/'; }
};

// How many characters of `path` are its "<scheme>://<bucket>"; 0 if it is no URL.
size_t url_root_length(std::string_view path);

// None unless `path` starts with "<scheme>://".
std::optional<Url> parse_url(std::string_view path);

// The store of the URL's bucket. FailedPrecondition, with the remedy, if nothing opens its scheme.
absl::StatusOr<std::shared_ptr<ObjectStore>> store_of(const Url& url);

}  // namespace tfckpt::internal

#endif  // TFCKPT_IO_URL_H_
