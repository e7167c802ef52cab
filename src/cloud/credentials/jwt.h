// JSON Web Tokens (RFC 7519), with which a Google service account proves who it is.

#ifndef TFCKPT_CLOUD_CREDENTIALS_JWT_H_
#define TFCKPT_CLOUD_CREDENTIALS_JWT_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tfckpt::cloud {

// Signs the JSON object `claims` by RS256. `key_id` may be empty. InvalidArgument unless
// `private_key` is an RSA key in PEM, with no password.
absl::StatusOr<std::string> sign_jwt(std::string_view claims, const std::string& private_key,
                                     const std::string& key_id);

}  // namespace tfckpt::cloud

#endif  // TFCKPT_CLOUD_CREDENTIALS_JWT_H_
