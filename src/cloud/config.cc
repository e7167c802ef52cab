#include "cloud/config.h"

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/text.h"
#include "cloud/credentials/profile.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cloud {
namespace {

using internal::cat;

// A value, and where the user wrote it.
struct Choice {
  std::string origin;
  std::string value;
};

Choice from_variable(const System& system, const std::string& name) {
  return {name, std::string(absl::StripAsciiWhitespace(system.variable(name)))};
}

Choice first_made(std::initializer_list<Choice> choices) {
  for (const Choice& choice : choices) {
    if (!choice.value.empty()) return choice;
  }
  return {};
}

absl::Status bad_choice(const Choice& choice, const std::string& expected) {
  return absl::InvalidArgumentError(
      cat(choice.origin, " is ", internal::quote(choice.value), ", but must be ", expected));
}

// A numeric option, which has a variable too.
struct NumberOption {
  const char* field;
  const char* variable;
  double least;
  double most;
  // What 1 in the variable is in the field.
  double unit = 1;
};
constexpr double kMebibyte = 1 << 20;
constexpr NumberOption kConnections = {"connections", "TFCKPT_CLOUD_CONNECTIONS", 1, 1024};
constexpr NumberOption kBuffer = {"buffer_bytes", "TFCKPT_CLOUD_BUFFER_MIB",
                                  internal::kSmallestPart / kMebibyte, 999'999, kMebibyte};
constexpr NumberOption kRetry = {"retry_secs", "TFCKPT_CLOUD_RETRY_SECS", 0, 604'800};
constexpr NumberOption kStall = {"stall_secs", "TFCKPT_CLOUD_STALL_SECS", 1, 86'400};

template <typename T>
absl::Status check_number(const NumberOption& option, const std::optional<T>& value) {
  if (!value) return absl::OkStatus();
  const double number = static_cast<double>(*value) / option.unit;
  if (number >= option.least && number <= option.most) return absl::OkStatus();
  return absl::InvalidArgumentError(cat("CloudOptions::", option.field, " is ", *value,
                                        ", but must be from ", option.least, " to ", option.most,
                                        option.unit == kMebibyte ? " MiB" : ""));
}

template <typename T>
absl::Status fill_number(const NumberOption& option, const System& system,
                         std::optional<T>& value) {
  const Choice choice = from_variable(system, option.variable);
  if (value || choice.value.empty()) return absl::OkStatus();
  int number = 0;
  if (!absl::SimpleAtoi(choice.value, &number) || number < option.least || number > option.most) {
    return bad_choice(choice, cat("a whole number from ", option.least, " to ", option.most));
  }
  value = static_cast<T>(number * option.unit);
  return absl::OkStatus();
}

absl::Status fill_flag(const char* variable, const System& system, std::optional<bool>& value) {
  const Choice choice = from_variable(system, variable);
  if (value || choice.value.empty()) return absl::OkStatus();
  if (absl::SimpleAtob(choice.value, &value.emplace())) return absl::OkStatus();
  return bad_choice(choice, "1 or 0");
}

Choice choose_endpoint(Dialect dialect, const CloudOptions& options, const System& system,
                       const ProfileSettings& profile) {
  Choice own = {"CloudOptions::endpoint", options.endpoint};
  if (dialect == Dialect::kGoogle) {
    return first_made({own, from_variable(system, "TFCKPT_GS_ENDPOINT_URL")});
  }
  if (profile.ignore_endpoints) return own;
  return first_made({own,
                     from_variable(system, "AWS_ENDPOINT_URL_S3"),
                     from_variable(system, "AWS_ENDPOINT_URL"),
                     {"the profile's endpoint_url", profile.endpoint_url}});
}

absl::StatusOr<std::optional<Endpoint>> endpoint_of(const Choice& choice) {
  if (choice.value.empty()) return std::nullopt;
  absl::StatusOr<Endpoint> endpoint = parse_endpoint(choice.value);
  if (!endpoint.ok())
    return internal::annotate(endpoint.status(), choice.origin + " is no endpoint");
  return *std::move(endpoint);
}

absl::Status check_region(const Choice& choice) {
  if (choice.value.empty() || is_region_name(choice.value)) return absl::OkStatus();
  return bad_choice(choice, "a region, such as us-east-1");
}

}  // namespace

absl::Status check_options(const CloudOptions& options) {
  TFCKPT_RETURN_IF_ERROR(endpoint_of({"CloudOptions::endpoint", options.endpoint}).status());
  TFCKPT_RETURN_IF_ERROR(check_region({"CloudOptions::region", options.region}));
  TFCKPT_RETURN_IF_ERROR(check_number(kConnections, options.connections));
  TFCKPT_RETURN_IF_ERROR(check_number(kBuffer, options.buffer_bytes));
  TFCKPT_RETURN_IF_ERROR(check_number(kRetry, options.retry_secs));
  return check_number(kStall, options.stall_secs);
}

absl::StatusOr<BucketConfig> configure_bucket(Dialect dialect, const std::string& bucket,
                                              CloudOptions options, const System& system) {
  TFCKPT_RETURN_IF_ERROR(check_bucket_name(bucket));
  TFCKPT_RETURN_IF_ERROR(check_options(options));
  TFCKPT_RETURN_IF_ERROR(fill_number(kConnections, system, options.connections));
  TFCKPT_RETURN_IF_ERROR(fill_number(kBuffer, system, options.buffer_bytes));
  TFCKPT_RETURN_IF_ERROR(fill_number(kRetry, system, options.retry_secs));
  TFCKPT_RETURN_IF_ERROR(fill_number(kStall, system, options.stall_secs));
  TFCKPT_RETURN_IF_ERROR(fill_flag("TFCKPT_CLOUD_SINGLE_WRITER", system, options.single_writer));

  BucketConfig config;
  config.settings.connections = options.connections.value_or(config.settings.connections);
  config.settings.buffer_bytes = options.buffer_bytes.value_or(config.settings.buffer_bytes);
  config.settings.single_writer = options.single_writer.value_or(false);
  config.retry_secs = options.retry_secs.value_or(config.retry_secs);
  config.first_retry_secs = options.retry_secs.value_or(config.first_retry_secs);
  config.stall_secs = options.stall_secs.value_or(config.stall_secs);

  ProfileSettings profile;
  std::string aws_ca_bundle;
  config.region = "auto";
  if (dialect == Dialect::kS3) {
    TFCKPT_ASSIGN_OR_RETURN(profile, read_profile_settings(options.profile, system));
    aws_ca_bundle = system.variable("AWS_CA_BUNDLE");
    const Choice region = first_made({{"CloudOptions::region", options.region},
                                      from_variable(system, "AWS_REGION"),
                                      from_variable(system, "AWS_DEFAULT_REGION"),
                                      {"the profile's region", profile.region},
                                      {"the default", "us-east-1"}});
    TFCKPT_RETURN_IF_ERROR(check_region(region));
    config.region = region.value;
  }

  config.address = {dialect, bucket, std::nullopt, options.path_style};
  TFCKPT_ASSIGN_OR_RETURN(config.address.endpoint,
                          endpoint_of(choose_endpoint(dialect, options, system, profile)));
  const std::string& style = profile.addressing_style;
  if (!options.path_style && (style == "path" || style == "virtual")) {
    config.address.path_style = style == "path";
  }

  config.transport.proxy = options.proxy;
  for (const std::string& file :
       {options.ca_bundle, aws_ca_bundle, profile.ca_bundle, system.variable("CURL_CA_BUNDLE"),
        system.variable("SSL_CERT_FILE")}) {
    if (config.transport.ca_bundle.empty()) config.transport.ca_bundle = file;
  }
  return config;
}

}  // namespace tfckpt::cloud
