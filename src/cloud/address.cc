#include "cloud/address.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "base/utf8.h"
#include "cloud/http.h"

namespace tfckpt::cloud {
namespace {

using internal::cat;

// Whether `text` is not empty, and has only letters, digits and `others`.
bool is_made_of(std::string_view text, std::string_view others) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [&](char c) {
    return absl::ascii_isalnum(static_cast<unsigned char>(c)) ||
           others.find(c) != std::string_view::npos;
  });
}

// A dot is legal there, but a wildcard certificate would no longer cover the host.
bool fits_in_host_name(const std::string& bucket) {
  return is_made_of(bucket, "-") && bucket.size() <= 63 && bucket.front() != '-' &&
         bucket.back() != '-' && absl::AsciiStrToLower(bucket) == bucket;
}

}  // namespace

absl::StatusOr<Endpoint> parse_endpoint(std::string_view url) {
  absl::string_view rest = absl::StripAsciiWhitespace(internal::to_absl(url));
  const size_t colon = std::min(rest.find("://"), rest.size());
  Endpoint endpoint;
  endpoint.protocol = absl::AsciiStrToLower(rest.substr(0, colon));
  if (colon == rest.size() || (endpoint.protocol != "http" && endpoint.protocol != "https")) {
    return absl::InvalidArgumentError("it must start with https:// or http://");
  }
  rest.remove_prefix(colon + 3);
  while (absl::ConsumeSuffix(&rest, "/")) continue;
  const size_t slash = std::min(rest.find('/'), rest.size());
  endpoint.host = absl::AsciiStrToLower(
      absl::StripSuffix(rest.substr(0, slash), endpoint.protocol == "http" ? ":80" : ":443"));
  endpoint.path = std::string(rest.substr(slash));
  if (!is_made_of(endpoint.host, "-._:[]") || !is_made_of("/" + endpoint.path, "-._~/")) {
    return absl::InvalidArgumentError(
        "it must be like https://host:port, with no user, password or query");
  }
  return endpoint;
}

Endpoint BucketAddress::endpoint_in(const std::string& region) const {
  if (endpoint) return *endpoint;
  if (dialect == Dialect::kGoogle) return {"https", "storage.googleapis.com", ""};
  const bool in_china = internal::starts_with(region, "cn-");
  return {"https", cat("s3.", region, ".amazonaws.com", in_china ? ".cn" : ""), ""};
}

std::string BucketAddress::url(const std::string& region, const std::string& key,
                               const Query& query) const {
  const Endpoint server = endpoint_in(region);
  std::string url = server.protocol + "://";
  if (path_style.value_or(endpoint.has_value()) || !fits_in_host_name(bucket)) {
    url += cat(server.host, server.path, "/", bucket, key.empty() ? "" : "/");
  } else {
    url += cat(bucket, ".", server.host, server.path, "/");
  }
  url += url_encode_path(key);
  const char* separator = "?";
  for (const auto& [name, value] : query) {
    url += cat(separator, name, "=", url_encode(value));
    separator = "&";
  }
  return url;
}

std::string BucketAddress::name_of(const std::string& key) const {
  return internal::printable(cat(scheme_of(dialect), "://", bucket, "/", key));
}

absl::Status check_bucket_name(std::string_view bucket) {
  if (is_made_of(bucket, "-._") && bucket.front() != '.') return absl::OkStatus();
  return absl::InvalidArgumentError(
      "that is no bucket's name, which has only letters, digits, dots, hyphens and underscores");
}

absl::Status check_key(std::string_view key) {
  constexpr size_t kLongestKey = 1024;
  if (key.size() > kLongestKey) {
    return absl::InvalidArgumentError(
        cat("the key has ", key.size(), " bytes, and the most is ", kLongestKey));
  }
  for (const absl::string_view part : absl::StrSplit(internal::to_absl(key), '/')) {
    if (part == "." || part == "..") {
      return absl::InvalidArgumentError(
          "stores disagree on what \".\" and \"..\" mean in a key; write the path without them");
    }
  }
  return absl::OkStatus();
}

bool is_region_name(std::string_view region) { return is_made_of(region, "-_"); }

}  // namespace tfckpt::cloud
