#include "cloud/credentials/profile.h"

#include <string_view>

#include "absl/status/status.h"
#include "base/text.h"
#include "cloud/credentials/ini.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cloud {

using internal::cat;
using internal::quote;

namespace {

std::string aws_file_path(const System& system, const std::string& variable, const char* usual) {
  const std::string path = trimmed_variable(system, variable);
  return expand_home(path.empty() ? usual : path, system);
}

absl::StatusOr<IniSections> read_aws_file(const std::string& path) {
  if (!is_visible_file(path)) return IniSections();
  TFCKPT_ASSIGN_OR_RETURN(const std::string text, read_settings_file(path));
  absl::StatusOr<IniSections> sections = parse_ini(text);
  if (!sections.ok()) return internal::annotate(sections.status(), quote(path));
  return sections;
}

// The sections whose names start with `kind`, by the rest of their names.
IniSections sections_of_kind(const IniSections& sections, std::string_view kind) {
  IniSections found;
  for (const auto& [name, settings] : sections) {
    if (internal::starts_with(name, kind)) found[name.substr(kind.size())] = settings;
  }
  return found;
}

void erase_keys(Settings& profile) {
  for (const char* name :
       {"aws_access_key_id", "aws_secret_access_key", "aws_session_token", "aws_security_token"}) {
    profile.erase(name);
  }
}

}  // namespace

absl::StatusOr<AwsProfiles> read_aws_profiles(const std::string& name, const System& system) {
  const std::string config_path = aws_file_path(system, "AWS_CONFIG_FILE", "~/.aws/config");
  const std::string keys_path =
      aws_file_path(system, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
  TFCKPT_ASSIGN_OR_RETURN(IniSections config, read_aws_file(config_path));
  TFCKPT_ASSIGN_OR_RETURN(const IniSections keys, read_aws_file(keys_path));

  AwsProfiles aws;
  aws.files = cat(quote(config_path), " or ", quote(keys_path));
  aws.services = sections_of_kind(config, "services ");
  aws.profiles = sections_of_kind(config, "profile ");
  aws.profiles["default"].merge(config["default"]);
  // The config file's keys rank below a process and below the other file's keys. They go whole,
  // so that no key is paired with a secret or a token from the other file.
  for (auto& [unused, profile] : aws.profiles) {
    if (!setting(profile, "credential_process").empty()) erase_keys(profile);
  }
  for (const auto& [profile_name, settings] : keys) {
    Settings& profile = aws.profiles[profile_name];
    if (settings.count("aws_access_key_id") != 0) erase_keys(profile);
    for (const auto& [key, value] : settings) profile[key] = value;
  }

  aws.chosen = name;
  if (aws.chosen.empty()) aws.chosen = trimmed_variable(system, "AWS_PROFILE");
  if (aws.chosen.empty()) aws.chosen = trimmed_variable(system, "AWS_DEFAULT_PROFILE");
  if (aws.chosen.empty()) aws.chosen = "default";
  if (aws.profiles.count(aws.chosen) == 0) {
    return absl::InvalidArgumentError(
        cat("there is no AWS profile ", quote(aws.chosen), " in ", aws.files,
            "; its heading is [profile NAME] in the first, and [NAME] in the second"));
  }
  return aws;
}

bool ignores_configured_endpoints(const AwsProfiles& aws, const System& system) {
  const std::string variable = trimmed_variable(system, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS");
  return is_switched_on(
      variable.empty() ? setting(aws.profiles.at(aws.chosen), "ignore_configured_endpoint_urls")
                       : variable);
}

absl::StatusOr<std::string> profile_endpoint(const AwsProfiles& aws, const std::string& service) {
  const Settings& profile = aws.profiles.at(aws.chosen);
  if (const std::string name = setting(profile, "services"); !name.empty()) {
    const auto section = aws.services.find(name);
    if (section == aws.services.end()) {
      return absl::InvalidArgumentError(cat("AWS profile ", quote(aws.chosen), " uses services ",
                                            quote(name), ", but there is no such section"));
    }
    std::string endpoint = setting(section->second, service + ".endpoint_url");
    if (!endpoint.empty()) return endpoint;
  }
  return setting(profile, "endpoint_url");
}

absl::StatusOr<ProfileSettings> read_profile_settings(const std::string& name,
                                                      const System& system) {
  TFCKPT_ASSIGN_OR_RETURN(const AwsProfiles aws, read_aws_profiles(name, system));
  const Settings& profile = aws.profiles.at(aws.chosen);
  ProfileSettings settings;
  settings.region = setting(profile, "region");
  settings.ca_bundle = expand_home(setting(profile, "ca_bundle"), system);
  settings.addressing_style = setting(profile, "s3.addressing_style");
  settings.ignore_endpoints = ignores_configured_endpoints(aws, system);
  if (!settings.ignore_endpoints) {
    TFCKPT_ASSIGN_OR_RETURN(settings.endpoint_url, profile_endpoint(aws, "s3"));
  }
  return settings;
}

}  // namespace tfckpt::cloud
