// The order in which AWS keys are looked for, which is that of the AWS command line.

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/text.h"
#include "cloud/credentials/aws_sources.h"
#include "cloud/credentials/cache.h"
#include "cloud/credentials/credentials.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cloud {

using internal::cat;
using internal::quote;

namespace {

absl::StatusOr<CloudCredentials> aws_callback_keys(const CloudOptions& options) {
  TFCKPT_ASSIGN_OR_RETURN(CloudCredentials keys, options.credentials());
  if (keys.bearer_token.empty()) return keys;
  return absl::InvalidArgumentError("s3:// takes a pair of keys, not a bearer token");
}

absl::StatusOr<CloudCredentials> web_identity_keys(const CredentialContext& context,
                                                   const AwsProfiles& aws) {
  Settings role = aws.profiles.at(aws.chosen);
  for (const auto& [name, variable] :
       {std::pair("web_identity_token_file", "AWS_WEB_IDENTITY_TOKEN_FILE"),
        std::pair("role_arn", "AWS_ROLE_ARN"),
        std::pair("role_session_name", "AWS_ROLE_SESSION_NAME")}) {
    std::string value = trimmed_variable(context.system, variable);
    if (!value.empty()) role[name] = std::move(value);
  }
  return assume_role(context, aws, role, std::nullopt);
}

// The files are read again each time, since tools renew keys by rewriting them.
absl::StatusOr<CloudCredentials> reread_profile_keys(const CredentialContext& context,
                                                     const std::string& name) {
  TFCKPT_ASSIGN_OR_RETURN(const AwsProfiles aws, read_aws_profiles(name, context.system));
  return profile_keys(context, aws);
}

// The source that it returns refers to `context`.
absl::StatusOr<CredentialSource> choose_aws_source(const CredentialContext& context) {
  const System& system = context.system;
  if (context.options.credentials) {
    return CredentialSource{"the callback", [&] { return aws_callback_keys(context.options); }};
  }
  // A profile that the program names outranks the environment. One in AWS_PROFILE does not.
  const bool use_environment = context.options.profile.empty();
  if (use_environment && is_switched_on(trimmed_variable(system, "AWS_NO_SIGN_REQUEST"))) {
    return unsigned_source("AWS_NO_SIGN_REQUEST");
  }
  if (use_environment && has_environment_keys(system, "AWS_")) {
    return CredentialSource{"the environment", [&] { return environment_keys(system, "AWS_"); }};
  }

  TFCKPT_ASSIGN_OR_RETURN(const AwsProfiles aws,
                          read_aws_profiles(context.options.profile, system));
  const Settings& profile = aws.profiles.at(aws.chosen);
  const bool has_role_with_keys =
      !setting(profile, "role_arn").empty() && setting(profile, "web_identity_token_file").empty();
  if (use_environment && !has_role_with_keys &&
      !trimmed_variable(system, "AWS_WEB_IDENTITY_TOKEN_FILE").empty()) {
    return CredentialSource{"the web identity in AWS_WEB_IDENTITY_TOKEN_FILE",
                            [&context, aws] { return web_identity_keys(context, aws); }};
  }
  if (gives_keys(profile)) {
    return CredentialSource{cat("profile ", quote(aws.chosen)), [&context, name = aws.chosen] {
                              return reread_profile_keys(context, name);
                            }};
  }
  if (has_container_agent(system)) {
    return CredentialSource{"the container's role", [&] { return container_keys(context); }};
  }
  const absl::Status instance = find_instance_role(context, aws);
  if (instance.ok()) {
    return CredentialSource{"the instance's role",
                            [&context, aws] { return instance_keys(context, aws); }};
  }
  if (!absl::IsNotFound(instance)) {
    return internal::annotate(instance, "cannot get credentials from the instance's role");
  }
  return absl::UnauthenticatedError(
      cat("found no AWS credentials. Tried ",
          use_environment ? "AWS_ACCESS_KEY_ID and AWS_WEB_IDENTITY_TOKEN_FILE (not set), " : "",
          "profile ", quote(aws.chosen), " (no keys in ", aws.files,
          "), the container (no AWS_CONTAINER_CREDENTIALS_RELATIVE_URI or _FULL_URI) and the "
          "instance (",
          instance.message(), "). To read a public bucket, set AWS_NO_SIGN_REQUEST=true"));
}

}  // namespace

std::shared_ptr<CredentialProvider> aws_credentials(const CloudOptions& options,
                                                    const System& system,
                                                    std::shared_ptr<HttpTransport> http) {
  const CredentialContext context{options, system, std::move(http)};
  return cached_credentials([context] { return choose_aws_source(context); }, system);
}

}  // namespace tfckpt::cloud
