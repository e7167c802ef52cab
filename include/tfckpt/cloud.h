// Checkpoints in buckets. Link tfckpt::cloud.
//
// Linking is all it takes: s3://bucket/key and gs://bucket/key then work wherever a path is taken,
// with the endpoint, region and credentials that the AWS and Google tools would use. This header is
// for a program that wants to choose them itself.
//
// The first source of credentials that is configured is used. If it is broken, that is an error, so
// a job never runs as somebody else. They must be allowed to list the bucket. No key or token is
// ever put in a log or a status.
//
//   s3://  CloudOptions::credentials; AWS_NO_SIGN_REQUEST; AWS_ACCESS_KEY_ID;
//          AWS_WEB_IDENTITY_TOKEN_FILE; the profile; the ECS or EKS container; the EC2 instance
//   gs://  CloudOptions::credentials; GS_NO_SIGN_REQUEST; GS_ACCESS_KEY_ID;
//          GOOGLE_APPLICATION_CREDENTIALS; gcloud's application default login; the instance
//
// A refusal, a timeout or a missing bucket is never reported as a missing or damaged checkpoint.
// Certificates are always verified. Reach Google as gs://, since it ignores the conditions of a
// request that is signed as S3's. A key has at most 1,024 bytes and is not percent-decoded; "//",
// "." and ".." are resolved as in a local path.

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

// Whatever is left empty comes from the environment variables that are named here, then from the
// AWS profile, then a default. Those are read when a process first uses the bucket.
struct CloudOptions {
  // The server, such as "https://<account>.r2.cloudflarestorage.com" or "http://127.0.0.1:9000".
  // AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL; for gs://, TFCKPT_GS_ENDPOINT_URL.
  std::string endpoint;
  // For s3://. A wrong one is corrected by the server's first reply. AWS_REGION,
  // AWS_DEFAULT_REGION; the default is us-east-1.
  std::string region;
  // For s3://: a profile in ~/.aws/config and ~/.aws/credentials. One that is named here outranks
  // credentials in the environment. AWS_PROFILE.
  std::string profile;
  // Replaces every other source of credentials. It is called again shortly before they expire, when
  // the server says that they have, and after it has returned Unavailable. Any thread may call it.
  std::function<absl::StatusOr<CloudCredentials>()> credentials;

  // Vouches that no two jobs ever write one run, which allows a store that ignores conditions on
  // writes. TFCKPT_CLOUD_SINGLE_WRITER, 1 or 0; the default is false.
  std::optional<bool> single_writer;
  // How many requests a transfer keeps in flight, from 1 to 1024. TFCKPT_CLOUD_CONNECTIONS; the
  // default is 48.
  std::optional<int> connections;
  // The most memory that a transfer holds in buffers, at least 5 MiB. TFCKPT_CLOUD_BUFFER_MIB; the
  // default is 384 MiB.
  std::optional<uint64_t> buffer_bytes;

  // Whether URLs have the bucket in their path, not in their host name. By default they do for an
  // endpoint of your own, and for a bucket whose name cannot be part of a host's.
  std::optional<bool> path_style;
  // A PEM file of the certificate authorities to trust, in place of the system's.
  // AWS_CA_BUNDLE (for s3://), CURL_CA_BUNDLE, SSL_CERT_FILE.
  std::string ca_bundle;
  // Such as "http://proxy:3128", in place of https_proxy and the other variables that curl reads.
  std::string proxy;

  // For how long a request is tried again after it first fails. TFCKPT_CLOUD_RETRY_SECS; the
  // default is 120, but 10 until the server has answered once, so that a mistyped endpoint fails
  // soon.
  std::optional<double> retry_secs;
  // An attempt is given up when it takes this long to connect, or moves no bytes for this long. A
  // copy and the completion of an upload get ten times as long. TFCKPT_CLOUD_STALL_SECS; the
  // default is 30.
  std::optional<double> stall_secs;
};

// Sets the options of one bucket ("s3://name"), of a scheme's ("s3://") or of all (""). A bucket
// takes the most specific of these whole; they are not merged. Call it before the bucket is used,
// since what is already open may keep the earlier options. Thread-safe.
//
// Returns InvalidArgument, and changes nothing, for any other `buckets` or a value out of range.
TFCKPT_COMPONENT_API absl::Status set_cloud_options(std::string_view buckets, CloudOptions options);

}  // namespace tfckpt

#endif  // TFCKPT_CLOUD_H_
