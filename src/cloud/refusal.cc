#include "cloud/refusal.h"

#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "cloud/xml.h"

namespace tfckpt::cloud {
namespace {

using absl::StatusCode;

struct Meaning {
  StatusCode code;
  std::string_view remedy = {};
  bool garbled = false;
};

constexpr Meaning kDenied = {
    StatusCode::kPermissionDenied,
    "the credentials need leave to list the bucket, and to read, write and delete its objects"};
constexpr Meaning kBadCredentials = {StatusCode::kUnauthenticated,
                                     "check or renew the credentials"};
constexpr Meaning kGarbled = {StatusCode::kInvalidArgument,
                              "the bytes changed between the program's memory and the store", true};

std::optional<Meaning> meaning_of_code(std::string_view code) {
  static constexpr struct {
    std::string_view code;
    Meaning meaning;
  } kCodes[] = {
      {"AccessDenied", kDenied},
      {"BadDigest", kGarbled},
      {"EntityTooSmall", {StatusCode::kInvalidArgument}},
      {"ExpiredToken", kBadCredentials},
      {"IncompleteBody", {StatusCode::kUnavailable}},
      {"InvalidAccessKeyId", kBadCredentials},
      {"InvalidObjectState", {StatusCode::kFailedPrecondition, "restore it from its archive"}},
      {"InvalidPart", {StatusCode::kInvalidArgument}},
      {"InvalidToken", kBadCredentials},
      {"InvalidTokenId", kBadCredentials},
      {"NoSuchBucket",
       {StatusCode::kFailedPrecondition, "create the bucket, or check its name and the endpoint"}},
      {"NoSuchKey", {StatusCode::kNotFound}},
      {"NoSuchUpload", {StatusCode::kNotFound}},
      {"PreconditionFailed", {StatusCode::kAlreadyExists}},
      {"RequestTimeTooSkewed", {StatusCode::kFailedPrecondition, "set this machine's clock"}},
      {"RequestTimeout", {StatusCode::kUnavailable}},
      {"SignatureDoesNotMatch", {StatusCode::kUnauthenticated, "check the secret key"}},
      {"TokenRefreshRequired", kBadCredentials},
      {"XAmzContentChecksumMismatch", kGarbled},
  };
  for (const auto& known : kCodes) {
    if (known.code == code) return known.meaning;
  }
  return std::nullopt;
}

Meaning meaning_of_status(int status) {
  switch (status) {
    case 401:
      return kBadCredentials;
    case 403:
      return kDenied;
    case 404:
    case 405:
      return {StatusCode::kFailedPrecondition, "check that the endpoint is an object store's"};
    case 407:
      return {StatusCode::kPermissionDenied, "the proxy wants a user and a password"};
    case 408:
    case 409:  // A race between two requests, with no verdict.
    case 429:
      return {StatusCode::kUnavailable};
    case 412:
      return {StatusCode::kAlreadyExists};
    case 416:
      return {StatusCode::kOutOfRange};
    case 501:
      return {StatusCode::kUnimplemented};
    case 507:
      return {StatusCode::kResourceExhausted, "the store is full"};
    default:
      if (status / 100 == 3) {
        return {StatusCode::kFailedPrecondition, "check the endpoint and the region"};
      }
      return {status / 100 == 4 ? StatusCode::kInvalidArgument : StatusCode::kUnavailable};
  }
}

std::string without_secrets(std::string text, const CloudCredentials& credentials) {
  for (const std::string* secret :
       {&credentials.secret_access_key, &credentials.session_token, &credentials.bearer_token}) {
    absl::StrReplaceAll({{*secret, "<secret>"}, {url_encode(*secret), "<secret>"}}, &text);
  }
  return text;
}

}  // namespace

std::optional<Refusal> refusal_in(const HttpResponse& reply, const CloudCredentials& credentials) {
  const std::optional<ErrorDocument> document = read_error(reply.body);
  if (reply.succeeded() && !document) return std::nullopt;

  const ErrorDocument error = document.value_or(ErrorDocument{});
  Meaning meaning = meaning_of_code(error.code).value_or(meaning_of_status(reply.status));
  // A server in trouble is no witness of what exists.
  if (meaning.code == StatusCode::kNotFound && reply.status >= 500) {
    meaning = {StatusCode::kUnavailable};
  }

  std::string message = internal::cat("the server answered ", reply.status);
  if (document) {
    const std::string said = error.code + (error.message.empty() ? "" : ": ") + error.message;
    message += " " + internal::quote(without_secrets(said, credentials));
  }
  if (!meaning.remedy.empty()) message += internal::cat("; ", meaning.remedy);
  const std::string region = header_of(reply.headers, "x-amz-bucket-region");
  return Refusal{{meaning.code, message}, region.empty() ? error.region : region, meaning.garbled};
}

}  // namespace tfckpt::cloud
