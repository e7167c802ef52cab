#include "cloud/signer.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "base/text.h"

namespace tfckpt::cloud {
namespace {

using internal::cat;

// These two give an empty string if libcrypto fails.
std::string sha256_of(const std::string& text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  const int done = EVP_Digest(text.data(), text.size(), internal::mutable_bytes_of(digest).data(),
                              nullptr, EVP_sha256(), nullptr);
  return done == 1 ? digest : "";
}

std::string hmac_of(const std::string& key, const std::string& text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  const bool done = !key.empty() && HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
                                         internal::bytes_of(text).data(), text.size(),
                                         internal::mutable_bytes_of(digest).data(), nullptr);
  return done ? digest : "";
}

}  // namespace

absl::Status sign(const CloudCredentials& credentials, const SigningScope& scope,
                  HttpRequest& request) {
  HttpHeaders& headers = request.headers;
  if (credentials.access_key_id.empty()) {
    if (!credentials.bearer_token.empty()) {
      headers["authorization"] = "Bearer " + credentials.bearer_token;
      headers["date"] = format_http_date(scope.time);
    }
    return absl::OkStatus();
  }

  const size_t host_at = request.url.find("://") + 3;
  const size_t path_at = request.url.find('/', host_at);
  const std::pair<std::string, std::string> path_and_query =
      absl::StrSplit(request.url.substr(path_at), absl::MaxSplits('?', 1));
  const std::string stamp =
      absl::FormatTime("%Y%m%dT%H%M%SZ", absl::FromUnixSeconds(static_cast<int64_t>(scope.time)),
                       absl::UTCTimeZone());
  headers["host"] = request.url.substr(host_at, path_at - host_at);
  headers[vendor_header(scope.dialect, "date")] = stamp;
  if (!credentials.session_token.empty()) {
    headers[vendor_header(scope.dialect, "security-token")] = credentials.session_token;
  }
  if (scope.for_sts) {
    headers["x-amz-content-sha256"] =
        absl::BytesToHexString(sha256_of(std::string(request.body.begin(), request.body.end())));
  }
  const std::string body_hash =
      headers.emplace(vendor_header(scope.dialect, "content-sha256"), "UNSIGNED-PAYLOAD")
          .first->second;

  std::string lines;
  std::string names;
  for (auto [name, value] : headers) {
    absl::RemoveExtraAsciiWhitespace(&value);
    lines += cat(name, ":", value, "\n");
    names += cat(names.empty() ? "" : ";", name);
  }
  const std::string digest =
      sha256_of(cat(request.method, "\n", path_and_query.first, "\n", path_and_query.second, "\n",
                    lines, "\n", names, "\n", body_hash));

  const bool is_google = scope.dialect == Dialect::kGoogle;
  const std::string vendor = is_google ? "GOOG4" : "AWS4";
  const std::string algorithm = vendor + "-HMAC-SHA256";
  const char* const aws_service = scope.for_sts ? "/sts/aws4_request" : "/s3/aws4_request";
  const std::string range = cat(stamp.substr(0, 8), "/", scope.region,
                                is_google ? "/storage/goog4_request" : aws_service);
  std::string key = vendor + credentials.secret_access_key;
  for (const absl::string_view part : absl::StrSplit(range, '/')) {
    key = hmac_of(key, std::string(part));
  }
  const std::string signature =
      hmac_of(key, cat(algorithm, "\n", stamp, "\n", range, "\n", absl::BytesToHexString(digest)));
  if (digest.empty() || signature.empty()) {
    return absl::InternalError("libcrypto cannot compute SHA-256; check OpenSSL's configuration");
  }
  headers["authorization"] =
      cat(algorithm, " Credential=", credentials.access_key_id, "/", range,
          ", SignedHeaders=", names, ", Signature=", absl::BytesToHexString(signature));
  return absl::OkStatus();
}

}  // namespace tfckpt::cloud
