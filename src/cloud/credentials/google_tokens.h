// The places that Google access tokens come from. google.cc puts them in order.

#ifndef TFCKPT_CLOUD_CREDENTIALS_GOOGLE_TOKENS_H_
#define TFCKPT_CLOUD_CREDENTIALS_GOOGLE_TOKENS_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cloud/credentials/issuer.h"
#include "tfckpt/cloud.h"

namespace tfckpt::cloud {

// In exchange for a file of application default credentials: a service account's key, or a
// user's login.
absl::StatusOr<CloudCredentials> google_file_token(const CredentialContext& context,
                                                   const std::string& path);

// From the metadata server of Compute Engine, GKE and Cloud Run. The first is NotFound, with the
// reason, if there is no such server.
absl::Status find_google_instance(const CredentialContext& context);
absl::StatusOr<CloudCredentials> google_instance_token(const CredentialContext& context);

}  // namespace tfckpt::cloud

#endif  // TFCKPT_CLOUD_CREDENTIALS_GOOGLE_TOKENS_H_
