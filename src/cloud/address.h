// Where a bucket is, and the URLs of its keys.

#ifndef TFCKPT_CLOUD_ADDRESS_H_
#define TFCKPT_CLOUD_ADDRESS_H_

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cloud/dialect.h"

namespace tfckpt::cloud {

struct Endpoint {
  // "http" or "https".
  std::string protocol;
  // With its port, unless that is the protocol's own.
  std::string host;
  // Empty, or what comes before the bucket: "/storage".
  std::string path;
};

// The error does not quote `url`, which may hold a password.
absl::StatusOr<Endpoint> parse_endpoint(std::string_view url);

// Names and values, not yet encoded.
using Query = std::map<std::string, std::string>;

struct BucketAddress {
  Dialect dialect = Dialect::kS3;
  std::string bucket;
  // None for the cloud's own.
  std::optional<Endpoint> endpoint;
  std::optional<bool> path_style;

  Endpoint endpoint_in(const std::string& region) const;
  // An empty key stands for the bucket.
  std::string url(const std::string& region, const std::string& key, const Query& query) const;
  // "s3://bucket/key", fit for a message.
  std::string name_of(const std::string& key) const;
};

// Each refuses what would make a URL lead somewhere else.
absl::Status check_bucket_name(std::string_view bucket);
absl::Status check_key(std::string_view key);
bool is_region_name(std::string_view region);

}  // namespace tfckpt::cloud

#endif  // TFCKPT_CLOUD_ADDRESS_H_
