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
  // Without the slash that follows the bucket.
  std::string key;
};

// None unless `path` starts with "<scheme>://".
std::optional<Url> parse_url(std::string_view path);

// Whether register_url_scheme() has been called for it.
bool is_registered_scheme(const std::string& scheme);

// The store of the URL's bucket. InvalidArgument, with the remedy, if nothing opens its scheme.
absl::StatusOr<std::shared_ptr<ObjectStore>> store_of(const Url& url);

}  // namespace tfckpt::internal

#endif  // TFCKPT_IO_URL_H_
