#include "cloud/credentials/google_tokens.h"

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "absl/strings/numbers.h"
#include "base/text.h"
#include "cloud/credentials/jwt.h"
#include "nlohmann/json.hpp"
#include "tfckpt/status_macros.h"

namespace tfckpt::cloud {

using internal::cat;

namespace {

absl::StatusOr<CloudCredentials> ask_for_google_token(const CredentialContext& context,
                                                      const HttpRequest& request,
                                                      std::string_view issuer) {
  const double asked_at = context.system.now();
  const std::string what = cat("the reply of ", issuer);
  TFCKPT_ASSIGN_OR_RETURN(const std::string body, ask_issuer(*context.http, request, issuer));
  TFCKPT_ASSIGN_OR_RETURN(const Settings reply, parse_json_settings(body, what));
  CloudCredentials token;
  token.bearer_token = setting(reply, "access_token");
  if (token.bearer_token.empty()) return absl::InvalidArgumentError(what + " lacks access_token");
  if (double life = 0; absl::SimpleAtod(setting(reply, "expires_in"), &life)) {
    token.expires_at = asked_at + life;
  }
  return token;
}

absl::Status require_fields(const Settings& file, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (setting(file, name).empty()) return absl::InvalidArgumentError(cat("it lacks ", name));
  }
  return absl::OkStatus();
}

// A grant is the form that the token server at `url` takes in exchange for a token.
absl::StatusOr<Settings> service_account_grant(const Settings& file, const std::string& url,
                                               double now) {
  TFCKPT_RETURN_IF_ERROR(require_fields(file, {"client_email", "private_key"}));
  const auto issued = static_cast<int64_t>(now);
  const nlohmann::json claims = {{"iss", setting(file, "client_email")},
                                 {"scope", "https://www.googleapis.com/auth/devstorage.read_write"},
                                 {"aud", url},
                                 {"iat", issued},
                                 {"exp", issued + 3600}};
  TFCKPT_ASSIGN_OR_RETURN(
      const std::string jwt,
      sign_jwt(claims.dump(), setting(file, "private_key"), setting(file, "private_key_id")));
  return Settings{{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"},
                  {"assertion", jwt}};
}

absl::StatusOr<Settings> user_grant(const Settings& file) {
  TFCKPT_RETURN_IF_ERROR(require_fields(file, {"client_id", "client_secret", "refresh_token"}));
  return Settings{{"grant_type", "refresh_token"},
                  {"client_id", setting(file, "client_id")},
                  {"client_secret", setting(file, "client_secret")},
                  {"refresh_token", setting(file, "refresh_token")}};
}

absl::StatusOr<Settings> grant_of(const Settings& file, const std::string& url, double now) {
  const std::string type = setting(file, "type");
  if (type == "service_account") return service_account_grant(file, url, now);
  if (type == "authorized_user") return user_grant(file);
  std::string found = "missing or unknown";
  for (const char* known : {"external_account", "external_account_authorized_user",
                            "impersonated_service_account", "gdch_service_account"}) {
    if (type == known) found = known;
  }
  return absl::UnimplementedError(
      cat("its type is ", found,
          ", and tfckpt reads only service_account and authorized_user. Use one of those or HMAC "
          "keys, or have CloudOptions::credentials supply a token"));
}

absl::StatusOr<HttpRequest> google_metadata_request(const System& system, std::string_view path) {
  if (is_switched_on(trimmed_variable(system, "NO_GCE_CHECK"))) {
    return absl::NotFoundError("turned off by NO_GCE_CHECK");
  }
  std::string host = trimmed_variable(system, "GCE_METADATA_HOST");
  // The server's address, since its name could take long to look up on any other machine.
  if (host.empty()) host = "169.254.169.254";
  TFCKPT_ASSIGN_OR_RETURN(const double seconds,
                          local_time_limit(system, "GCE_METADATA_TIMEOUT", 3));
  HttpRequest request = local_request(cat("http://", host, path), seconds);
  request.headers["metadata-flavor"] = "Google";
  return request;
}

}  // namespace

absl::StatusOr<CloudCredentials> google_file_token(const CredentialContext& context,
                                                   const std::string& path) {
  TFCKPT_ASSIGN_OR_RETURN(const std::string text, read_settings_file(path));
  TFCKPT_ASSIGN_OR_RETURN(const Settings file, parse_json_settings(text, internal::quote(path)));
  std::string url = setting(file, "token_uri");
  if (url.empty()) url = "https://oauth2.googleapis.com/token";
  const absl::StatusOr<Settings> grant = grant_of(file, url, context.system.now());
  if (!grant.ok()) return internal::annotate(grant.status(), internal::quote(path));
  const std::string form = encode_form(*grant);
  return ask_for_google_token(context, form_request(url, form), "Google's token server");
}

absl::Status find_google_instance(const CredentialContext& context) {
  TFCKPT_ASSIGN_OR_RETURN(const HttpRequest request, google_metadata_request(context.system, "/"));
  absl::StatusOr<HttpResponse> reply = context.http->send(request);
  // One lost packet must not make an instance look like a laptop.
  if (!reply.ok()) reply = context.http->send(request);
  if (!reply.ok()) {
    return absl::NotFoundError(
        cat("no answer from the metadata server: ", reply.status().message()));
  }
  if (header_of(reply->headers, "metadata-flavor") == "Google") return absl::OkStatus();
  return absl::NotFoundError("the metadata server is not Google's");
}

absl::StatusOr<CloudCredentials> google_instance_token(const CredentialContext& context) {
  TFCKPT_ASSIGN_OR_RETURN(
      const HttpRequest request,
      google_metadata_request(context.system,
                              "/computeMetadata/v1/instance/service-accounts/default/token"));
  absl::StatusOr<CloudCredentials> token =
      ask_for_google_token(context, request, "the metadata server");
  if (absl::IsNotFound(token.status())) return absl::NotFoundError("the instance has none");
  return token;
}

}  // namespace tfckpt::cloud
