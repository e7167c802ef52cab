// Reads the keys out of an AWS issuer's reply.

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/text.h"
#include "cloud/credentials/aws_sources.h"

namespace tfckpt::cloud {

using internal::cat;

absl::StatusOr<CloudCredentials> issued_aws_keys(const Settings& reply, std::string_view what) {
  CloudCredentials keys;
  keys.access_key_id = setting(reply, "AccessKeyId");
  keys.secret_access_key = setting(reply, "SecretAccessKey");
  // STS and processes use the first name, and containers and instances the second.
  keys.session_token = setting(reply, "SessionToken");
  if (keys.session_token.empty()) keys.session_token = setting(reply, "Token");
  if (keys.access_key_id.empty() || keys.secret_access_key.empty()) {
    return absl::InvalidArgumentError(cat(what, " lacks AccessKeyId or SecretAccessKey"));
  }
  if (const std::string text = setting(reply, "Expiration"); !text.empty()) {
    absl::Time time;
    if (!absl::ParseTime(absl::RFC3339_full, text, &time, nullptr)) {
      return absl::InvalidArgumentError(
          cat(what, " has an Expiration that is not a time like 2030-01-31T12:00:00Z"));
    }
    keys.expires_at = absl::ToDoubleSeconds(time - absl::UnixEpoch());
  }
  return keys;
}

}  // namespace tfckpt::cloud
