#include "cloud/credentials/issuer.h"

#include <utility>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/text.h"

namespace tfckpt::cloud {

using internal::cat;

namespace {

struct KnownRefusal {
  const char* code;
  // Null if it is enough to ask again.
  const char* remedy;
};

constexpr KnownRefusal kKnownRefusals[] = {
    // AWS's token service.
    {"Throttling", nullptr},
    {"IDPCommunicationError", nullptr},
    {"AccessDenied", "check the role's name, and that its trust policy admits this identity"},
    {"ExpiredToken", "renew the token or the keys that the role is assumed with"},
    {"InvalidIdentityToken", "check the token's issuer and audience"},
    {"IDPRejectedClaim", "renew the token"},
    {"InvalidClientTokenId", "check the access key id"},
    {"SignatureDoesNotMatch", "check the secret key, the region and this machine's clock"},
    {"RegionDisabled", "choose another region, or activate STS in this one"},
    {"ValidationError", "check role_arn, role_session_name and duration_seconds"},
    // Google's.
    {"invalid_grant",
     "the key or the login is no longer valid, or this machine's clock is wrong; make a new key, "
     "or run `gcloud auth application-default login`"},
    {"invalid_client", "run `gcloud auth application-default login`"},
    {"unauthorized_client", "run `gcloud auth application-default login`"},
};

}  // namespace

absl::StatusOr<std::string> ask_issuer(HttpTransport& http, const HttpRequest& request,
                                       std::string_view issuer) {
  absl::StatusOr<HttpResponse> reply = http.send(request);
  if (absl::IsUnavailable(reply.status()) || absl::IsDeadlineExceeded(reply.status())) {
    return absl::DeadlineExceededError(
        cat("no answer from ", issuer, ": ", reply.status().message()));
  }
  if (!reply.ok()) return internal::annotate(reply.status(), cat("cannot ask ", issuer));
  if (reply->succeeded()) return std::move(reply->body);

  std::string message = cat(issuer, " answered ", reply->status);
  bool may_pass = reply->status == 408 || reply->status == 429 || reply->status >= 500;
  for (const KnownRefusal& known : kKnownRefusals) {
    if (!absl::StrContains(reply->body, known.code)) continue;
    absl::StrAppend(&message, " ", known.code);
    if (known.remedy != nullptr) absl::StrAppend(&message, "; ", known.remedy);
    may_pass = may_pass || known.remedy == nullptr;
    break;
  }
  if (may_pass) return absl::UnavailableError(message);
  return reply->status == 404 ? absl::NotFoundError(message) : absl::UnauthenticatedError(message);
}

HttpRequest local_request(std::string url, double seconds) {
  HttpRequest request;
  request.url = std::move(url);
  request.stall_secs = seconds;
  request.total_secs = seconds;
  request.direct = true;
  return request;
}

absl::StatusOr<double> local_time_limit(const System& system, const std::string& variable,
                                        double usual) {
  const std::string text = trimmed_variable(system, variable);
  if (text.empty()) return usual;
  double seconds = 0;
  if (absl::SimpleAtod(text, &seconds) && seconds >= 0.001 && seconds <= 3600) return seconds;
  return absl::InvalidArgumentError(cat(variable, " must be from 0.001 to 3600 seconds"));
}

std::string encode_form(const Settings& fields) {
  std::string form;
  for (const auto& [name, value] : fields) {
    if (value.empty()) continue;
    absl::StrAppend(&form, form.empty() ? "" : "&", name, "=", url_encode(value));
  }
  return form;
}

HttpRequest form_request(std::string url, const std::string& form) {
  HttpRequest request;
  request.method = "POST";
  request.url = std::move(url);
  request.headers["content-type"] = "application/x-www-form-urlencoded";
  request.body = internal::bytes_of(form);
  request.total_secs = 60;
  return request;
}

}  // namespace tfckpt::cloud
