// The AWS tools' config files.

#ifndef TFCKPT_CLOUD_CREDENTIALS_PROFILE_H_
#define TFCKPT_CLOUD_CREDENTIALS_PROFILE_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "cloud/credentials/settings.h"
#include "cloud/system.h"

namespace tfckpt::cloud {

// The config file and the credentials file, merged. The credentials file wins.
struct AwsProfiles {
  // The name of the profile to use. `profiles` has it, even if the files do not.
  std::string chosen;
  std::map<std::string, Settings> profiles;
  // The config file's [services NAME] sections, which give each service an endpoint of its own.
  std::map<std::string, Settings> services;
  // Both paths, for a message.
  std::string files;
};

// Chooses the profile called `name` or, if that is empty, the one that the environment names.
// Having no files is no error, unless a profile other than "default" was asked for.
absl::StatusOr<AwsProfiles> read_aws_profiles(const std::string& name, const System& system);

// Whether the environment or the chosen profile says to use AWS's own endpoints, whatever is set.
bool ignores_configured_endpoints(const AwsProfiles& aws, const System& system);

// The chosen profile's endpoint for "s3" or "sts". Empty if it has none.
absl::StatusOr<std::string> profile_endpoint(const AwsProfiles& aws, const std::string& service);

// What a profile says about reaching S3. Whatever it does not say is empty.
struct ProfileSettings {
  std::string region;
  // S3's own in the profile's `services` section, or else the profile's.
  std::string endpoint_url;
  std::string ca_bundle;
  // Of the nested `s3` setting: "path", "virtual" or "auto".
  std::string addressing_style;
  // Whether to pass over endpoint_url, and the environment's endpoints too.
  bool ignore_endpoints = false;
};

// Of the profile that read_aws_profiles chooses.
absl::StatusOr<ProfileSettings> read_profile_settings(const std::string& name,
                                                      const System& system);

}  // namespace tfckpt::cloud

#endif  // TFCKPT_CLOUD_CREDENTIALS_PROFILE_H_
