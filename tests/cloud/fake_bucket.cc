#include "cloud/fake_bucket.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <pugixml.hpp>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "base/crc32c.h"
#include "base/text.h"
#include "cloud/dialect.h"
#include "tfckpt/internal/object_store.h"

namespace tfckpt::test {
namespace {

using cloud::header_of;
using internal::cat;

template <typename Content>
std::string element(const char* name, const Content& content) {
  return cat("<", name, ">", content, "</", name, ">");
}

// Equal bytes have equal tags.
std::string etag_of(const std::string& bytes) {
  return cat("\"", absl::Hex(internal::crc32c(bytes)), "-", bytes.size(), "\"");
}

std::string checksum_of(const std::string& bytes) {
  return cloud::checksum_in_base64(internal::crc32c(bytes));
}

std::string listed(const std::string& key) {
  return absl::StrReplaceAll(cloud::url_encode_path(key), {{"%20", "+"}});
}

// The first and the last byte of "bytes=0-9".
std::pair<size_t, size_t> range_in(const std::string& header) {
  const std::vector<std::string> words = absl::StrSplit(header, absl::ByAnyChar("=-"));
  return {std::stoull(words.at(1)), std::stoull(words.at(2))};
}

}  // namespace

cloud::HttpResponse error_reply(int status, const std::string& code, const std::string& message) {
  return {status, {}, element("Error", element("Code", code) + element("Message", message))};
}

FakeBucket::Reply FakeBucket::answer(const FakeRequest& request, double now) {
  now_ = now;
  if (request.bucket != kName) return error_reply(404, "NoSuchBucket");
  for (const auto& [name, value] : request.headers) {
    if (internal::starts_with(name, rules_ == Rules::kGoogle ? "x-amz-" : "x-goog-")) {
      return error_reply(400, "InvalidArgument", "the other dialect's " + name);
    }
  }
  if (std::optional<Reply> refusal = check_checksum(request)) return *refusal;

  const std::string& method = request.method;
  if (request.query.count("uploadId") != 0) {
    const auto upload = uploads_.find(request.query.at("uploadId"));
    if (upload == uploads_.end() || upload->second.key != request.key) {
      return error_reply(404, "NoSuchUpload");
    }
    if (method == "PUT") return put_part(request, upload->second);
    Reply reply = method == "POST" ? complete(request, upload->second) : Reply{204, {}, ""};
    if (reply.succeeded()) uploads_.erase(upload);
    return reply;
  }
  if (request.query.count("uploads") != 0) {
    if (method == "GET") return list_uploads(request);
    const std::string id = cat("upload+/", ++serial_);
    uploads_[id] = {
        request.key, header_of(request.headers, "x-amz-checksum-algorithm") == "CRC32C", {}};
    return {200, {}, element("InitiateMultipartUploadResult", element("UploadId", id))};
  }
  if (request.key.empty()) {
    return method == "GET" ? list_objects(request) : error_reply(405, "MethodNotAllowed");
  }
  if (method == "GET") return get(request);
  return method == "PUT" ? put(request) : remove(request);
}

std::optional<FakeBucket::Reply> FakeBucket::check_checksum(const FakeRequest& request) const {
  const bool is_google = rules_ == Rules::kGoogle;
  const std::string sent =
      header_of(request.headers, is_google ? "x-goog-hash" : "x-amz-checksum-crc32c");
  if (sent.empty() || sent == (is_google ? "crc32c=" : "") + checksum_of(request.body)) return {};
  return error_reply(400, "BadDigest");
}

std::optional<FakeBucket::Reply> FakeBucket::check_condition(const FakeRequest& request) const {
  const auto object = objects_.find(request.key);
  const bool exists = object != objects_.end();
  const Reply failed = error_reply(412, "PreconditionFailed");
  if (quirks_.ignores_conditions) return {};
  if (rules_ == Rules::kGoogle) {
    const std::string wanted = header_of(request.headers, "x-goog-if-generation-match");
    if (wanted.find_first_not_of("0123456789") != std::string::npos) {
      return error_reply(400, "InvalidArgument");
    }
    if (wanted.empty() || wanted == cat(exists ? object->second.generation : 0)) return {};
    return failed;
  }
  const std::string wanted = header_of(request.headers, "if-match");
  const bool must_be_new = header_of(request.headers, "if-none-match") == "*";
  if (wanted.empty() && !must_be_new) return {};
  if ((quirks_.refuses_conditions && request.method != "GET") ||
      (rules_ == Rules::kR2 && request.method == "DELETE")) {
    return error_reply(501, "NotImplemented");
  }
  if (must_be_new) return exists ? std::optional(failed) : std::nullopt;
  if (!exists) return rules_ == Rules::kAws ? error_reply(404, "NoSuchKey") : failed;
  return wanted == object->second.etag ? std::nullopt : std::optional(failed);
}

std::optional<FakeBucket::Reply> FakeBucket::read_source(const FakeRequest& request,
                                                         std::string& bytes) const {
  const bool is_google = rules_ == Rules::kGoogle;
  const std::string source =
      header_of(request.headers, is_google ? "x-goog-copy-source" : "x-amz-copy-source");
  const auto object = objects_.find(cloud::url_decode(source).substr(cat("/", kName, "/").size()));
  if (object == objects_.end()) return error_reply(404, "NoSuchKey");
  const std::string wanted =
      header_of(request.headers, is_google ? "x-goog-copy-source-if-generation-match"
                                           : "x-amz-copy-source-if-match");
  const std::string range = header_of(request.headers, "x-amz-copy-source-range");
  if (rules_ == Rules::kR2 && !wanted.empty() && !range.empty()) {
    return error_reply(501, "NotImplemented");
  }
  if (!wanted.empty() &&
      wanted != (is_google ? cat(object->second.generation) : object->second.etag)) {
    return error_reply(412, "PreconditionFailed");
  }
  bytes = object->second.bytes;
  if (range.empty()) return {};
  const auto [first, last] = range_in(range);
  if (last >= bytes.size()) return error_reply(400, "InvalidArgument");
  bytes = bytes.substr(first, last - first + 1);
  return {};
}

FakeBucket::Reply FakeBucket::get(const FakeRequest& request) const {
  const auto object = objects_.find(request.key);
  if (object == objects_.end()) return error_reply(404, "NoSuchKey");
  if (std::optional<Reply> refusal = check_condition(request)) return *refusal;
  const std::string& bytes = object->second.bytes;
  const std::string range = header_of(request.headers, "range");
  if (range.empty() || quirks_.ignores_ranges) return {200, headers_of(object->second), bytes};

  const auto [first, last] = range_in(range);
  if (first >= bytes.size()) return error_reply(416, "InvalidRange");
  Reply reply = {quirks_.ranges_say_200 ? 200 : 206, headers_of(object->second),
                 bytes.substr(first, last - first + 1)};
  reply.headers["content-range"] =
      cat("bytes ", first, "-", first + reply.body.size() - 1, "/", bytes.size());
  return reply;
}

FakeBucket::Reply FakeBucket::put(const FakeRequest& request) {
  if (std::optional<Reply> refusal = check_condition(request)) return *refusal;
  if (request.headers.count("x-amz-copy-source") + request.headers.count("x-goog-copy-source") ==
      0) {
    return store(request.key, request.body, "");
  }
  std::string bytes;
  if (std::optional<Reply> refusal = read_source(request, bytes)) return *refusal;
  return store(request.key, std::move(bytes), element("CopyObjectResult", ""));
}

FakeBucket::Reply FakeBucket::remove(const FakeRequest& request) {
  if (std::optional<Reply> refusal = check_condition(request)) return *refusal;
  const bool existed = objects_.erase(request.key) != 0;
  return existed || rules_ != Rules::kGoogle ? Reply{204, {}, ""} : error_reply(404, "NoSuchKey");
}

FakeBucket::Reply FakeBucket::put_part(const FakeRequest& request, Upload& upload) const {
  const int number = std::stoi(request.query.at("partNumber"));
  if (number < 1 || number > internal::kMostParts) return error_reply(400, "InvalidArgument");
  if (request.headers.count("x-goog-copy-source") != 0) return error_reply(501, "NotImplemented");
  if (request.headers.count("x-amz-copy-source") != 0) {
    if (std::optional<Reply> refusal = read_source(request, upload.parts[number])) return *refusal;
    return {200, {}, element("CopyPartResult", element("ETag", etag_of(upload.parts[number])))};
  }
  if (upload.has_checksums != (request.headers.count("x-amz-checksum-crc32c") != 0)) {
    return error_reply(400, "InvalidRequest", "Checksum Type mismatch occurred");
  }
  upload.parts[number] = request.body;
  return {200, {{"etag", etag_of(request.body)}}, ""};
}

FakeBucket::Reply FakeBucket::complete(const FakeRequest& request, const Upload& upload) {
  pugi::xml_document document;
  document.load_string(request.body.c_str());
  std::string bytes;
  std::vector<size_t> sizes;
  for (const pugi::xml_node entry : document.child("CompleteMultipartUpload").children("Part")) {
    const auto part = upload.parts.find(entry.child("PartNumber").text().as_int());
    if (part == upload.parts.end() || entry.child_value("ETag") != etag_of(part->second) ||
        entry.child_value("ChecksumCRC32C") !=
            (upload.has_checksums ? checksum_of(part->second) : "")) {
      return error_reply(400, "InvalidPart");
    }
    bytes += part->second;
    sizes.push_back(part->second.size());
  }
  if (sizes.empty()) return error_reply(400, "MalformedXML");
  for (size_t i = 0; i + 1 < sizes.size(); ++i) {
    if (sizes[i] < internal::kSmallestPart) return error_reply(400, "EntityTooSmall");
    if (rules_ == Rules::kR2 && (sizes[i] != sizes[0] || sizes.back() > sizes[0])) {
      return error_reply(400, "InvalidPart", "All non-trailing parts must have the same length");
    }
  }
  // A slow reply starts with spaces, which keep the connection alive.
  return store(request.key, std::move(bytes), "  " + element("CompleteMultipartUploadResult", ""));
}

FakeBucket::Reply FakeBucket::list_objects(const FakeRequest& request) const {
  const std::string& prefix = request.query.at("prefix");
  const std::string most = header_of(request.query, "max-keys");
  size_t room = std::min<size_t>(quirks_.page_size, most.empty() ? 1000 : std::stoul(most));
  std::string last = cloud::url_decode(header_of(request.query, "continuation-token"));
  std::string page = element("EncodingType", request.query.at("encoding-type"));
  bool truncated = false;
  for (auto at = objects_.lower_bound(std::max(prefix, last)); at != objects_.end(); ++at) {
    const auto& [key, object] = *at;
    if (!internal::starts_with(key, prefix)) break;
    const size_t slash = key.find(request.query.at("delimiter"), prefix.size());
    const std::string name = slash == std::string::npos ? key : key.substr(0, slash + 1);
    if (name <= last) continue;
    truncated = room-- == 0;
    if (truncated) break;
    last = name;
    if (slash != std::string::npos) {
      page += element("CommonPrefixes", element("Prefix", listed(name)));
      continue;
    }
    const absl::Time modified = absl::UnixEpoch() + absl::Seconds(object.modified);
    page += element("Contents",
                    cat(element("Key", listed(key)), element("Size", object.bytes.size()),
                        element("ETag", absl::StrReplaceAll(object.etag, {{"\"", "&quot;"}})),
                        rules_ == Rules::kGoogle ? element("Generation", object.generation) : "",
                        element("LastModified", absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", modified,
                                                                 absl::UTCTimeZone()))));
  }
  page += element("IsTruncated", truncated ? "true" : "false");
  if (truncated) page += element("NextContinuationToken", cloud::url_encode(last));
  return {200, {}, element("ListBucketResult", page)};
}

FakeBucket::Reply FakeBucket::list_uploads(const FakeRequest& request) const {
  using Place = std::pair<std::string, std::string>;
  const Place after = {header_of(request.query, "key-marker"),
                       header_of(request.query, "upload-id-marker")};
  std::vector<Place> places;
  for (const auto& [id, upload] : uploads_) {
    if (internal::starts_with(upload.key, request.query.at("prefix")) &&
        Place(upload.key, id) > after) {
      places.emplace_back(upload.key, id);
    }
  }
  std::sort(places.begin(), places.end());
  const bool truncated = places.size() > quirks_.page_size;
  std::string page = element("EncodingType", request.query.at("encoding-type")) +
                     element("IsTruncated", truncated ? "true" : "false");
  if (truncated) {
    places.resize(quirks_.page_size);
    page += element("NextKeyMarker", listed(places.back().first)) +
            element("NextUploadIdMarker", places.back().second);
  }
  for (const auto& [key, id] : places) {
    page += element("Upload", element("Key", listed(key)) + element("UploadId", id));
  }
  return {200, {}, element("ListMultipartUploadsResult", page)};
}

FakeBucket::Reply FakeBucket::store(const std::string& key, std::string bytes,
                                    const std::string& body) {
  double& last_written = last_written_[key];
  if (rules_ != Rules::kAws && now_ - last_written < 1) return error_reply(429, "SlowDown");
  last_written = now_;
  Object& object = objects_[key];
  object.etag = etag_of(bytes);
  object.bytes = std::move(bytes);
  object.generation = ++serial_;
  object.modified = now_;
  return {200, headers_of(object), body};
}

cloud::HttpHeaders FakeBucket::headers_of(const Object& object) const {
  cloud::HttpHeaders headers = {{"etag", object.etag},
                                {"last-modified", cloud::format_http_date(object.modified)}};
  if (rules_ == Rules::kGoogle) headers["x-goog-generation"] = cat(object.generation);
  return headers;
}

}  // namespace tfckpt::test
