// Checkpoints in buckets. Link tfckpt::cloud.
//
// Linking is all it takes: s3://bucket/key and gs://bucket/key then work wherever a path is taken,
// with the endpoint, region and credentials that the AWS and Google tools would use. This header is
// for a program that wants to choose them itself. docs/buckets.md has the environment variables.

#ifndef TFCKPT_CLOUD_H_
#define TFCKPT_CLOUD_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/export.h"

namespace tfckpt {

// A pair of keys or, for Google, a bearer token. With neither, requests are sent unsigned, which
// is how a public bucket is read.
struct CloudCredentials {
  std::string access_key_id;
  std::string secret_access_key;
  // Comes with AWS's temporary keys.
  std::string session_token;
  // An OAuth 2 access token.
  std::string bearer_token;
  // Unix seconds. None if they do not expire.
  std::optional<double> expires_at;
};

// Whatever is left empty comes from the environment, then from the AWS profile, then a default.
struct CloudOptions {
  // The server, such as "https://<account>.r2.cloudflarestorage.com" or "http://127.0.0.1:9000".
  std::string endpoint;
  // For s3://. A wrong one is corrected by the server's first reply.
  std::string region;
  // For s3://: a profile in ~/.aws/config and ~/.aws/credentials.
  std::string profile;
  // Replaces every other source of credentials. It is called again shortly before they expire, and
  // when the server says that they have. Any thread may call it.
  std::function<absl::StatusOr<CloudCredentials>()> credentials;

  // Vouches that no two jobs ever write one run, which allows a store that ignores conditions on
  // writes. The default is false.
  std::optional<bool> single_writer;
  // How many requests a transfer keeps in flight. The default is 48.
  std::optional<int> connections;
  // The most memory that a transfer holds in buffers. The default is 384 MiB.
  std::optional<uint64_t> buffer_bytes;

  // Whether URLs have the bucket in their path, not in their host name. By default they do for an
  // endpoint of your own, and for a bucket whose name cannot be part of a host's.
  std::optional<bool> path_style;
  // A PEM file of the certificate authorities to trust, in place of the system's.
  std::string ca_bundle;
  // Such as "http://proxy:3128", in place of the environment's.
  std::string proxy;

  // For how long a request is tried again after it first fails. The default is 120.
  std::optional<double> retry_seconds;
  // An attempt is given up when it takes this long to connect, or moves no bytes for this long.
  // The default is 30.
  std::optional<double> stall_seconds;
};

// Sets the options of one bucket ("s3://name"), of a scheme's ("s3://") or of all (""). A bucket
// takes the most specific of these whole; they are not merged. Call it before the bucket is used,
// since what is already open may keep the earlier options. Thread-safe.
//
// Returns InvalidArgument, and changes nothing, for any other `buckets` or a value out of range.
TFCKPT_API absl::Status set_cloud_options(std::string_view buckets, CloudOptions options);

}  // namespace tfckpt

#endif  // TFCKPT_CLOUD_H_
