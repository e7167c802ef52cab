// The methods of Bucket that upload and copy in parts.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/parallel.h"
#include "base/text.h"
#include "cloud/bucket.h"
#include "cloud/dialect.h"
#include "cloud/xml.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cloud {
namespace {

using internal::cat;

// The protocol numbers parts from 1.
Query part_query(const internal::Upload& upload, size_t number) {
  return {{"partNumber", cat(number + 1)}, {"uploadId", upload.id}};
}

}  // namespace

// S3 takes a part's checksum only if the upload announced them, and then wants each again at the
// end. Google takes one with any part.
absl::StatusOr<Bucket::Upload> Bucket::begin_upload(const std::string& key) {
  return begin_upload(key, client_.dialect() == Dialect::kS3);
}

absl::Status Bucket::complete_upload(const Upload& upload, const std::vector<UploadedPart>& parts) {
  return complete_upload(upload, parts, client_.dialect() == Dialect::kS3);
}

absl::StatusOr<Bucket::Upload> Bucket::begin_upload(const std::string& key, bool with_checksums) {
  Upload upload = {key, ""};
  Call call = {"start an upload to", "POST", key, {{"uploads", ""}}, object_headers()};
  if (with_checksums) call.headers["x-amz-checksum-algorithm"] = "CRC32C";
  call.read_reply = [&](const HttpResponse& reply) -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(upload.id,
                            read_field(reply.body, "InitiateMultipartUploadResult", "UploadId"));
    return absl::OkStatus();
  };
  TFCKPT_RETURN_IF_ERROR(client_.send(std::move(call)));
  return upload;
}

absl::StatusOr<Bucket::UploadedPart> Bucket::put_part(const Upload& upload, int number,
                                                      Payload payload) {
  UploadedPart part = {"", payload.crc32c};
  Call call = {cat("write part ", number + 1, " of"), "PUT", upload.key,
               part_query(upload, static_cast<size_t>(number))};
  call.body = payload.bytes;
  call.add(checksum_header(client_.dialect(), payload.crc32c));
  call.read_reply = [&](const HttpResponse& reply) {
    part.tag = header_of(reply.headers, "etag");
    return part.tag.empty() ? absl::FailedPreconditionError("the reply has no ETag")
                            : absl::OkStatus();
  };
  TFCKPT_RETURN_IF_ERROR(client_.send(std::move(call)));
  return part;
}

absl::Status Bucket::complete_upload(const Upload& upload, const std::vector<UploadedPart>& parts,
                                     bool with_checksums) {
  const std::string body = write_parts(parts, with_checksums);
  Call call = {"complete the upload to", "POST", upload.key, {{"uploadId", upload.id}}};
  call.headers["content-type"] = "application/xml";
  call.body = internal::bytes_of(body);
  call.is_slow = true;
  call.read_reply = [](const HttpResponse& reply) {
    return read_result(reply.body, "CompleteMultipartUploadResult");
  };
  return client_.send(std::move(call));
}

absl::Status Bucket::abort_upload(const Upload& upload) {
  // A server might take the request without an id for one to delete the object.
  if (upload.id.empty()) return absl::OkStatus();
  const absl::Status status =
      client_.send({"abort the upload to", "DELETE", upload.key, {{"uploadId", upload.id}}});
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

absl::Status Bucket::copy(const std::string& from, const ObjectInfo& info, const std::string& to) {
  // Some stores ignore the condition on a copy's source, and some call a missing one a bad request.
  TFCKPT_RETURN_IF_ERROR(check_version(from, info.version));
  absl::Status status;
  // S3 copies at most 5 GiB at once. Google has no such limit, and cannot copy a part.
  if (client_.dialect() == Dialect::kGoogle || info.size <= client_.config().copy_part_bytes) {
    Call call = copy_call(from, info, to);
    call.read_reply = [](const HttpResponse& reply) {
      return read_result(reply.body, "CopyObjectResult");
    };
    status = client_.send(std::move(call));
  } else {
    TFCKPT_ASSIGN_OR_RETURN(const Upload upload, begin_upload(to, false));
    status = copy_in_parts(from, info, upload);
    if (!status.ok()) abort_upload(upload).IgnoreError();
  }
  return absl::IsAlreadyExists(status) ? replaced(from) : status;
}

absl::Status Bucket::check_version(const std::string& key, const std::string& version) {
  TFCKPT_ASSIGN_OR_RETURN(const ObjectInfo info, head(key));
  return info.version == version ? absl::OkStatus() : replaced(key);
}

Call Bucket::copy_call(const std::string& from, const ObjectInfo& info,
                       const std::string& to) const {
  const BucketAddress& address = client_.config().address;
  Call call = {cat("copy ", address.name_of(from), " to"), "PUT", to};
  call.headers[vendor_header(address.dialect, "copy-source")] =
      cat("/", address.bucket, "/", url_encode_path(from));
  call.add(source_condition(address.dialect, info.version));
  call.is_slow = true;
  return call;
}

absl::Status Bucket::copy_in_parts(const std::string& from, const ObjectInfo& info,
                                   const Upload& upload) {
  const uint64_t part_bytes =
      std::max(client_.config().copy_part_bytes, info.size / internal::kMostParts + 1);
  std::vector<UploadedPart> parts((info.size - 1) / part_bytes + 1);
  const absl::Status copied =
      internal::parallel_for(parts.size(), settings().connections, [&](size_t number, int) {
        const uint64_t start = number * part_bytes;
        Call call = copy_call(from, info, upload.key);
        call.query = part_query(upload, number);
        call.headers["x-amz-copy-source-range"] =
            cat("bytes=", start, "-", std::min(start + part_bytes, info.size) - 1);
        call.dispensable_header = source_condition(client_.dialect(), info.version).name;
        call.read_reply = [&](const HttpResponse& reply) -> absl::Status {
          TFCKPT_ASSIGN_OR_RETURN(parts[number].tag,
                                  read_field(reply.body, "CopyPartResult", "ETag"));
          return absl::OkStatus();
        };
        return client_.send(std::move(call));
      });
  if (absl::IsUnavailable(copied) || absl::IsDeadlineExceeded(copied)) return copied;

  // The parts must not be of two versions, even where their condition was ignored.
  TFCKPT_RETURN_IF_ERROR(check_version(from, info.version));
  const absl::Status status = copied.ok() ? complete_upload(upload, parts, false) : copied;
  // What is missing is the upload, not the source. An attempt whose reply was lost may have
  // completed it.
  return absl::IsNotFound(status) ? absl::UnavailableError(status.message()) : status;
}

}  // namespace tfckpt::cloud
