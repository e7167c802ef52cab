// The ways in which a profile gives keys: written out, printed by a process, or as a role.

#include <chrono>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "base/text.h"
#include "cloud/credentials/aws_sources.h"
#include "os/command.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cloud {

using internal::cat;
using internal::quote;

namespace {

// How many roles may stand between the chosen profile and keys. More is taken for a circle.
constexpr int kLongestRoleChain = 16;

bool has_setting(const Settings& profile, const std::string& name) {
  return !setting(profile, name).empty();
}

bool has_written_keys(const Settings& profile) {
  return has_setting(profile, "aws_access_key_id") || has_setting(profile, "aws_secret_access_key");
}

bool needs_sign_in(const Settings& profile) {
  return has_setting(profile, "sso_session") || has_setting(profile, "sso_start_url") ||
         has_setting(profile, "login_session");
}

absl::Status leave_to_aws_command(const std::string& name, const char* feature) {
  return absl::UnimplementedError(
      cat("tfckpt leaves ", feature,
          " to the AWS command line. Use another profile, with the line "
          "`credential_process = aws configure export-credentials --profile ",
          quote(name), " --format process`"));
}

absl::StatusOr<CloudCredentials> written_keys(const Settings& profile) {
  CloudCredentials keys;
  keys.access_key_id = setting(profile, "aws_access_key_id");
  keys.secret_access_key = setting(profile, "aws_secret_access_key");
  keys.session_token = setting(profile, "aws_session_token");
  if (keys.session_token.empty()) keys.session_token = setting(profile, "aws_security_token");
  if (keys.access_key_id.empty() || keys.secret_access_key.empty()) {
    return absl::InvalidArgumentError("it needs both aws_access_key_id and aws_secret_access_key");
  }
  return keys;
}

absl::StatusOr<CloudCredentials> process_keys(const std::string& command) {
  const absl::StatusOr<std::string> output =
      os::run_command(command, std::chrono::minutes(1), kLargestSettings);
  if (!output.ok()) {
    return absl::Status(
        output.status().code(),
        cat("credential_process ", output.status().message(), "; run it in a shell to see why"));
  }
  constexpr char kWhat[] = "the output of credential_process";
  TFCKPT_ASSIGN_OR_RETURN(const Settings reply, parse_json_settings(*output, kWhat));
  if (setting(reply, "Version") != "1") {
    return absl::InvalidArgumentError(cat(kWhat, " must have \"Version\": 1"));
  }
  return issued_aws_keys(reply, kWhat);
}

absl::StatusOr<CloudCredentials> named_source_keys(const CredentialContext& context,
                                                   const AwsProfiles& aws,
                                                   const std::string& source) {
  if (absl::EqualsIgnoreCase(source, "Environment")) {
    return environment_keys(context.system, "AWS_");
  }
  if (absl::EqualsIgnoreCase(source, "EcsContainer")) return container_keys(context);
  if (absl::EqualsIgnoreCase(source, "Ec2InstanceMetadata")) return instance_keys(context, aws);
  return absl::InvalidArgumentError(
      "credential_source must be Environment, EcsContainer or Ec2InstanceMetadata");
}

absl::StatusOr<CloudCredentials> keys_of_profile(const CredentialContext& context,
                                                 const AwsProfiles& aws, const std::string& name,
                                                 int depth);

// The keys with which `role` is assumed.
absl::StatusOr<CloudCredentials> keys_behind_role(const CredentialContext& context,
                                                  const AwsProfiles& aws, const Settings& role,
                                                  int depth) {
  const std::string name = setting(role, "source_profile");
  const std::string source = setting(role, "credential_source");
  if (name.empty() == source.empty()) {
    return absl::InvalidArgumentError("role_arn needs either source_profile or credential_source");
  }
  if (name.empty()) return named_source_keys(context, aws, source);
  if (depth == kLongestRoleChain) {
    return absl::InvalidArgumentError(
        cat("these go round in a circle, or on for more than ", kLongestRoleChain, " roles"));
  }
  absl::StatusOr<CloudCredentials> keys = keys_of_profile(context, aws, name, depth + 1);
  if (!keys.ok()) return internal::annotate(keys.status(), cat("source_profile ", quote(name)));
  return keys;
}

// `depth` counts the roles that led here.
absl::StatusOr<CloudCredentials> keys_of_profile(const CredentialContext& context,
                                                 const AwsProfiles& aws, const std::string& name,
                                                 int depth) {
  const auto found = aws.profiles.find(name);
  if (found == aws.profiles.end()) return absl::InvalidArgumentError(cat("not in ", aws.files));
  const Settings& profile = found->second;
  if (has_setting(profile, "web_identity_token_file")) {
    return assume_role(context, aws, profile, std::nullopt);
  }
  // A source's own keys end the chain, which lets a profile be its own source.
  if (has_setting(profile, "role_arn") && (depth == 0 || !has_written_keys(profile))) {
    if (has_setting(profile, "mfa_serial")) return leave_to_aws_command(name, "MFA codes");
    TFCKPT_ASSIGN_OR_RETURN(const CloudCredentials own,
                            keys_behind_role(context, aws, profile, depth));
    return assume_role(context, aws, profile, own);
  }
  if (has_written_keys(profile)) return written_keys(profile);
  if (has_setting(profile, "credential_process")) {
    return process_keys(setting(profile, "credential_process"));
  }
  if (needs_sign_in(profile)) return leave_to_aws_command(name, "SSO and `aws login`");
  return absl::InvalidArgumentError("it has no keys");
}

}  // namespace

bool gives_keys(const Settings& profile) {
  return has_written_keys(profile) || needs_sign_in(profile) || has_setting(profile, "role_arn") ||
         has_setting(profile, "credential_process") ||
         has_setting(profile, "web_identity_token_file");
}

absl::StatusOr<CloudCredentials> profile_keys(const CredentialContext& context,
                                              const AwsProfiles& aws) {
  return keys_of_profile(context, aws, aws.chosen, 0);
}

}  // namespace tfckpt::cloud
