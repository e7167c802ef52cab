// The keys that AWS gives to the container or the instance that this process runs in.

#include <curl/curl.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "base/utf8.h"
#include "cloud/credentials/aws_sources.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cloud {

using internal::cat;

namespace {

constexpr char kContainerPathVariable[] = "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI";
constexpr char kContainerUrlVariable[] = "AWS_CONTAINER_CREDENTIALS_FULL_URI";
constexpr char kContainerAgent[] = "the container's agent";
constexpr char kEc2Service[] = "the instance metadata service";

// The host that libcurl would connect to, in lower case. Empty if `url` is not valid.
std::string host_for_curl(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parts(curl_url(), curl_url_cleanup);
  char* host = nullptr;
  if (curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK ||
      curl_url_get(parts.get(), CURLUPART_HOST, &host, 0) != CURLUE_OK) {
    return "";
  }
  const std::unique_ptr<char, void (*)(void*)> owner(host, curl_free);
  return absl::AsciiStrToLower(host);
}

// Loopback, or the address of ECS's or EKS's agent.
bool is_agent_host(const std::string& host) {
  for (const char* known :
       {"localhost", "[::1]", "169.254.170.2", "169.254.170.23", "[fd00:ec2::23]"}) {
    if (host == known) return true;
  }
  const std::vector<std::string> parts = absl::StrSplit(host, '.');
  return parts.size() == 4 && parts[0] == "127" &&
         std::all_of(parts.begin(), parts.end(), [](const std::string& part) {
           unsigned number = 0;
           return absl::SimpleAtoi(part, &number) && number < 256;
         });
}

absl::StatusOr<HttpRequest> container_request(const System& system) {
  if (!has_container_agent(system)) {
    return absl::InvalidArgumentError(
        cat("neither ", kContainerPathVariable, " nor ", kContainerUrlVariable, " is set"));
  }
  std::string url = trimmed_variable(system, kContainerUrlVariable);
  if (const std::string path = trimmed_variable(system, kContainerPathVariable); !path.empty()) {
    if (path[0] != '/') {
      return absl::InvalidArgumentError(cat(kContainerPathVariable, " must start with /"));
    }
    url = "http://169.254.170.2" + path;
  }
  HttpRequest request = local_request(url, 5);
  request.direct = is_agent_host(host_for_curl(url));
  // The token and the keys must not cross a network in the clear.
  if (!absl::StartsWithIgnoreCase(url, "https://") &&
      !(absl::StartsWithIgnoreCase(url, "http://") && request.direct)) {
    return absl::InvalidArgumentError(cat(
        kContainerUrlVariable, " must be https, or http to loopback or to ECS's or EKS's agent"));
  }

  std::string token = trimmed_variable(system, "AWS_CONTAINER_AUTHORIZATION_TOKEN");
  const std::string file = trimmed_variable(system, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
  if (!file.empty()) {
    TFCKPT_ASSIGN_OR_RETURN(token, read_token_file(file));
  }
  if (internal::has_invisible_character(token)) {
    return absl::InvalidArgumentError("the container's authorization token is not one line");
  }
  if (!token.empty()) request.headers["authorization"] = token;
  return request;
}

absl::StatusOr<CloudCredentials> ask_for_aws_keys(HttpTransport& http, const HttpRequest& request,
                                                  const char* issuer) {
  const std::string what = cat("the reply of ", issuer);
  TFCKPT_ASSIGN_OR_RETURN(const std::string body, ask_issuer(http, request, issuer));
  TFCKPT_ASSIGN_OR_RETURN(const Settings reply, parse_json_settings(body, what));
  return issued_aws_keys(reply, what);
}

// A request to the root of the instance metadata service.
absl::StatusOr<HttpRequest> ec2_request(const System& system, const AwsProfiles& aws) {
  if (is_switched_on(trimmed_variable(system, "AWS_EC2_METADATA_DISABLED"))) {
    return absl::NotFoundError("turned off by AWS_EC2_METADATA_DISABLED");
  }
  const auto configured = [&](const std::string& name) {
    const std::string value = trimmed_variable(system, "AWS_" + absl::AsciiStrToUpper(name));
    return value.empty() ? setting(aws.profiles.at(aws.chosen), name) : value;
  };
  std::string url = configured("ec2_metadata_service_endpoint");
  if (url.empty()) {
    const bool v6 =
        absl::EqualsIgnoreCase(configured("ec2_metadata_service_endpoint_mode"), "IPv6");
    url = v6 ? "http://[fd00:ec2::254]" : "http://169.254.169.254";
  }
  TFCKPT_ASSIGN_OR_RETURN(const double seconds,
                          local_time_limit(system, "AWS_METADATA_SERVICE_TIMEOUT", 1));
  return local_request(std::string(absl::StripSuffix(url, "/")), seconds);
}

// Opens a session with the service at `root`, and gives the request for the role's keys.
absl::StatusOr<HttpRequest> ec2_keys_request(HttpTransport& http, const HttpRequest& root) {
  HttpRequest opening = root;
  opening.method = "PUT";
  opening.url += "/latest/api/token";
  opening.headers["x-aws-ec2-metadata-token-ttl-seconds"] = "300";
  TFCKPT_ASSIGN_OR_RETURN(std::string token, ask_issuer(http, opening, kEc2Service));
  absl::StripAsciiWhitespace(&token);
  if (internal::has_invisible_character(token)) {
    return absl::NotFoundError(cat("what answers is not ", kEc2Service));
  }

  HttpRequest request = root;
  request.url += "/latest/meta-data/iam/security-credentials/";
  request.headers["x-aws-ec2-metadata-token"] = token;
  absl::StatusOr<std::string> role = ask_issuer(http, request, kEc2Service);
  if (absl::IsNotFound(role.status())) return absl::NotFoundError("it has no IAM role");
  TFCKPT_RETURN_IF_ERROR(role.status());
  absl::StripAsciiWhitespace(&*role);
  // A role's name may hold characters such as = and @, which the service takes as they are.
  if (role->empty() || internal::has_invisible_character(*role)) {
    return absl::NotFoundError(cat(kEc2Service, " names no role"));
  }
  request.url += *role;
  return request;
}

}  // namespace

bool has_container_agent(const System& system) {
  return !trimmed_variable(system, kContainerPathVariable).empty() ||
         !trimmed_variable(system, kContainerUrlVariable).empty();
}

absl::StatusOr<CloudCredentials> container_keys(const CredentialContext& context) {
  TFCKPT_ASSIGN_OR_RETURN(const HttpRequest request, container_request(context.system));
  return ask_for_aws_keys(*context.http, request, kContainerAgent);
}

absl::Status find_instance_role(const CredentialContext& context, const AwsProfiles& aws) {
  TFCKPT_ASSIGN_OR_RETURN(const HttpRequest root, ec2_request(context.system, aws));
  absl::Status status = ec2_keys_request(*context.http, root).status();
  // One lost packet must not make an instance look like a laptop.
  if (absl::IsDeadlineExceeded(status)) status = ec2_keys_request(*context.http, root).status();
  if (absl::IsDeadlineExceeded(status)) {
    return absl::NotFoundError(
        cat(status.message(), "; a container on EC2 needs a metadata hop limit of 2"));
  }
  // Other clouds have a service of their own at the same address, which refuses the request.
  return absl::IsUnauthenticated(status) ? absl::NotFoundError(status.message()) : status;
}

absl::StatusOr<CloudCredentials> instance_keys(const CredentialContext& context,
                                               const AwsProfiles& aws) {
  TFCKPT_ASSIGN_OR_RETURN(const HttpRequest root, ec2_request(context.system, aws));
  TFCKPT_ASSIGN_OR_RETURN(const HttpRequest request, ec2_keys_request(*context.http, root));
  return ask_for_aws_keys(*context.http, request, kEc2Service);
}

}  // namespace tfckpt::cloud
