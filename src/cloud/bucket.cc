#include "cloud/bucket.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/text.h"
#include "cloud/credentials/credentials.h"
#include "cloud/dialect.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cloud {
namespace {

std::shared_ptr<CredentialProvider> credentials_for(const BucketConfig& config,
                                                    CloudOptions options, const System& system,
                                                    const std::shared_ptr<HttpTransport>& http) {
  options.region = config.region;
  return config.address.dialect == Dialect::kGoogle ? google_credentials(options, system, http)
                                                    : aws_credentials(options, system, http);
}

absl::StatusOr<std::string> required_version(Dialect dialect, const HttpResponse& reply) {
  std::string version = version_in(dialect, reply.headers);
  if (!version.empty()) return version;
  return absl::FailedPreconditionError(internal::cat(
      "the reply has no version; check that the endpoint is one for ", scheme_of(dialect), "://"));
}

}  // namespace

Bucket::Bucket(const BucketConfig& config, CloudOptions options, const System& system,
               const std::shared_ptr<HttpTransport>& http)
    : client_(config, system, http, credentials_for(config, std::move(options), system, http)) {}

// The reply to a HEAD has no body, so it would not tell a missing key from a missing bucket, nor
// expired keys from wrong ones.
absl::StatusOr<Bucket::ObjectInfo> Bucket::head(const std::string& key) {
  TFCKPT_ASSIGN_OR_RETURN(internal::ObjectStart start, get(key, 0));
  return std::move(start.info);
}

absl::StatusOr<internal::ObjectStart> Bucket::get(const std::string& key, size_t most) {
  std::string bytes;
  Download download(0, most, [&](size_t at, std::string_view piece) {
    bytes.resize(at);
    bytes.append(piece);
  });
  absl::StatusOr<ObjectInfo> info =
      fetch({"read", "GET", key, {}, {{"range", download.range()}}}, download);
  // An empty object has no range at all.
  if (absl::IsOutOfRange(info.status())) info = fetch({"read", "GET", key}, download);
  TFCKPT_RETURN_IF_ERROR(info.status());
  bytes.resize(download.received());
  return internal::ObjectStart{*std::move(info), std::move(bytes)};
}

absl::Status Bucket::read(const std::string& key, const std::string& version, uint64_t offset,
                          absl::Span<uint8_t> out) {
  if (out.empty()) return absl::OkStatus();
  Download download(offset, out.size(), [&](size_t at, std::string_view piece) {
    std::memcpy(out.data() + at, piece.data(), piece.size());
  });
  Call call = {"read", "GET", key, {}, {{"range", download.range()}}};
  call.add(version_condition(client_.dialect(), version));
  absl::StatusOr<ObjectInfo> info = fetch(std::move(call), download);
  // Stores differ in which of a missing key, another version and a wrong range they complain of,
  // and some ignore the condition. The object's present state decides.
  const bool refused = absl::IsAlreadyExists(info.status());
  const bool is_outside = absl::IsOutOfRange(info.status());
  if (refused || is_outside) info = head(key);
  TFCKPT_RETURN_IF_ERROR(info.status());
  if (refused || info->version != version) return replaced(key);
  if (!is_outside && download.received() == out.size()) return absl::OkStatus();
  return client_.failure("read", key,
                         absl::OutOfRangeError(internal::cat(out.size(), " bytes at ", offset,
                                                             " go past its end, at ", info->size)));
}

absl::StatusOr<std::string> Bucket::put(const std::string& key, Payload payload,
                                        const VersionCondition& condition) {
  Call call = {"write", "PUT", key, {}, object_headers(), payload.bytes};
  call.add(checksum_header(client_.dialect(), payload.crc32c));
  if (condition) {
    const Header header = version_condition(client_.dialect(), *condition);
    call.add(header);
    if (settings().single_writer) call.dispensable_header = header.name;
  }
  std::string version;
  call.read_reply = [&](const HttpResponse& reply) -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(version, required_version(client_.dialect(), reply));
    return absl::OkStatus();
  };
  const absl::Status status = client_.send(std::move(call));
  // This is how AWS says that a missing key does not have the version.
  if (condition && absl::IsNotFound(status)) return absl::AlreadyExistsError(status.message());
  if (condition && absl::IsUnimplemented(status) && !settings().single_writer) {
    return absl::UnimplementedError(internal::cat(
        status.message(),
        "; if the store has no conditional writes, and no two jobs ever write one run, set "
        "TFCKPT_CLOUD_SINGLE_WRITER=1 or CloudOptions::single_writer"));
  }
  TFCKPT_RETURN_IF_ERROR(status);
  return version;
}

absl::Status Bucket::remove(const std::string& key, const VersionCondition& condition) {
  absl::Status status;
  if (condition == internal::kAbsent) {
    status = client_.failure("delete", key, absl::AlreadyExistsError("it was not to exist"));
  } else {
    Call call = {"delete", "DELETE", key};
    if (condition) {
      const Header header = version_condition(client_.dialect(), *condition);
      call.add(header);
      call.dispensable_header = header.name;
    }
    status = client_.send(std::move(call));
  }
  // Some stores fail a condition on a key that is already gone.
  if (absl::IsAlreadyExists(status)) {
    if (absl::Status found = head(key).status(); !found.ok()) status = std::move(found);
  }
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

absl::StatusOr<Bucket::ObjectInfo> Bucket::fetch(Call call, Download& download) {
  ObjectInfo info;
  call.download = &download;
  call.read_reply = [&](const HttpResponse& reply) -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(info.version, required_version(client_.dialect(), reply));
    TFCKPT_ASSIGN_OR_RETURN(info.size, download.finish(reply));
    // Callers delete things by their age, so an unknown one must not pass for a great one.
    const std::optional<double> modified =
        parse_http_date(header_of(reply.headers, "last-modified"));
    if (!modified) return absl::FailedPreconditionError("the reply has no Last-Modified header");
    info.modified = *modified;
    return absl::OkStatus();
  };
  TFCKPT_RETURN_IF_ERROR(client_.send(std::move(call)));
  return info;
}

absl::Status Bucket::replaced(const std::string& key) const {
  return client_.failure("read", key, absl::AbortedError("it was replaced after it was opened"));
}

HttpHeaders Bucket::object_headers() const {
  HttpHeaders headers = {{"content-type", "application/octet-stream"}};
  // Google would serve a public object from its caches for an hour after it was replaced.
  if (client_.dialect() == Dialect::kGoogle) headers["cache-control"] = "no-store";
  return headers;
}

}  // namespace tfckpt::cloud
