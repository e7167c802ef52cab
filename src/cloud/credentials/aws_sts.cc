// Assumes a role at STS, AWS's token service.

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/text.h"
#include "cloud/address.h"
#include "cloud/credentials/aws_sources.h"
#include "cloud/signer.h"
#include "pugixml.hpp"
#include "tfckpt/status_macros.h"

namespace tfckpt::cloud {

using internal::cat;

namespace {

absl::StatusOr<std::string> sts_endpoint(const System& system, const AwsProfiles& aws,
                                         const std::string& region) {
  if (!ignores_configured_endpoints(aws, system)) {
    for (const char* variable : {"AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"}) {
      if (std::string url = trimmed_variable(system, variable); !url.empty()) return url;
    }
    TFCKPT_ASSIGN_OR_RETURN(std::string url, profile_endpoint(aws, "sts"));
    if (!url.empty()) return url;
  }
  // The region becomes part of the host that is sent a secret.
  if (!is_region_name(region)) {
    return absl::InvalidArgumentError(cat(internal::quote(region), " is not an AWS region"));
  }
  return cat("https://sts.", region, ".amazonaws.com",
             internal::starts_with(region, "cn-") ? ".cn" : "");
}

absl::StatusOr<CloudCredentials> keys_in_sts_reply(const std::string& body) {
  pugi::xml_document document;
  if (!document.load_buffer(body.data(), body.size())) {
    return absl::InvalidArgumentError("the reply of STS is not XML");
  }
  Settings fields;
  for (const pugi::xml_node result : document.document_element()) {
    for (const pugi::xml_node field : result.child("Credentials")) {
      fields[field.name()] = field.child_value();
    }
  }
  return issued_aws_keys(fields, "the reply of STS");
}

}  // namespace

absl::StatusOr<CloudCredentials> assume_role(const CredentialContext& context,
                                             const AwsProfiles& aws, const Settings& role,
                                             const std::optional<CloudCredentials>& own) {
  const double now = context.system.now();
  Settings fields = {{"Version", "2011-06-15"},
                     {"RoleArn", setting(role, "role_arn")},
                     {"RoleSessionName", setting(role, "role_session_name")},
                     {"DurationSeconds", setting(role, "duration_seconds")}};
  if (fields["RoleArn"].empty()) {
    return absl::InvalidArgumentError("a web identity needs a role, in AWS_ROLE_ARN or role_arn");
  }
  if (fields["RoleSessionName"].empty()) {
    fields["RoleSessionName"] = cat("tfckpt-", static_cast<int64_t>(now));
  }
  if (own) {
    fields["Action"] = "AssumeRole";
    fields["ExternalId"] = setting(role, "external_id");
  } else {
    fields["Action"] = "AssumeRoleWithWebIdentity";
    TFCKPT_ASSIGN_OR_RETURN(
        fields["WebIdentityToken"],
        read_token_file(expand_home(setting(role, "web_identity_token_file"), context.system)));
  }

  const std::string region = context.options.region.empty() ? "us-east-1" : context.options.region;
  TFCKPT_ASSIGN_OR_RETURN(std::string url, sts_endpoint(context.system, aws, region));
  TFCKPT_RETURN_IF_ERROR(internal::annotate(parse_endpoint(url).status(), "the endpoint of STS"));
  if (url.back() != '/') url += '/';
  const std::string form = encode_form(fields);
  HttpRequest request = form_request(url, form);
  if (own) {
    TFCKPT_RETURN_IF_ERROR(sign(*own, {Dialect::kS3, region, now, /*for_sts=*/true}, request));
  }
  TFCKPT_ASSIGN_OR_RETURN(const std::string body, ask_issuer(*context.http, request, "STS"));
  return keys_in_sts_reply(body);
}

}  // namespace tfckpt::cloud
