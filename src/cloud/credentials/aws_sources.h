// The places that AWS keys come from. aws.cc puts them in order.

#ifndef TFCKPT_CLOUD_CREDENTIALS_AWS_SOURCES_H_
#define TFCKPT_CLOUD_CREDENTIALS_AWS_SOURCES_H_

#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cloud/credentials/issuer.h"
#include "cloud/credentials/profile.h"
#include "cloud/credentials/settings.h"
#include "tfckpt/cloud.h"

namespace tfckpt::cloud {

// Keys under the names that every AWS issuer gives them. `what` names the reply in an error.
absl::StatusOr<CloudCredentials> issued_aws_keys(const Settings& reply, std::string_view what);

// Whether a profile names any source of keys.
bool gives_keys(const Settings& profile);

// The keys of the chosen profile, from whichever source it names.
absl::StatusOr<CloudCredentials> profile_keys(const CredentialContext& context,
                                              const AwsProfiles& aws);

// A role's temporary keys from STS, AWS's token service. `role` has a profile's settings: role_arn
// and its companions. The caller proves who it is with the keys `own` or, without them, with the
// token in the role's web_identity_token_file.
absl::StatusOr<CloudCredentials> assume_role(const CredentialContext& context,
                                             const AwsProfiles& aws, const Settings& role,
                                             const std::optional<CloudCredentials>& own);

// From the agent of ECS or EKS, whose address is in the environment.
bool has_container_agent(const System& system);
absl::StatusOr<CloudCredentials> container_keys(const CredentialContext& context);

// From EC2's instance metadata service, version 2. The first is NotFound, with the reason, if
// there is no such service or the instance has no role.
absl::Status find_instance_role(const CredentialContext& context, const AwsProfiles& aws);
absl::StatusOr<CloudCredentials> instance_keys(const CredentialContext& context,
                                               const AwsProfiles& aws);

}  // namespace tfckpt::cloud

#endif  // TFCKPT_CLOUD_CREDENTIALS_AWS_SOURCES_H_
