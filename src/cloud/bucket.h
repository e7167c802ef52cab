// A bucket of S3 or of Google Cloud Storage, as an ObjectStore.

#ifndef TFCKPT_CLOUD_BUCKET_H_
#define TFCKPT_CLOUD_BUCKET_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "cloud/client.h"
#include "cloud/config.h"
#include "cloud/download.h"
#include "cloud/http.h"
#include "cloud/system.h"
#include "tfckpt/cloud.h"
#include "tfckpt/internal/object_store.h"

namespace tfckpt::cloud {

// bucket.cc has the reads and the writes of whole objects, bucket_listings.cc the listings, and
// bucket_uploads.cc whatever goes in parts.
class Bucket final : public internal::ObjectStore {
 public:
  using ObjectInfo = internal::ObjectInfo;
  using Payload = internal::Payload;
  using Upload = internal::Upload;
  using UploadedPart = internal::UploadedPart;
  using VersionCondition = internal::VersionCondition;

  // It sends nothing yet. Of `options` it takes only where credentials come from.
  Bucket(const BucketConfig& config, CloudOptions options, const System& system,
         const std::shared_ptr<HttpTransport>& http);

  internal::ObjectStoreSettings settings() const override { return client_.config().settings; }

  absl::StatusOr<ObjectInfo> head(const std::string& key) override;
  absl::StatusOr<internal::ObjectStart> get(const std::string& key, size_t most) override;
  absl::Status read(const std::string& key, const std::string& version, uint64_t offset,
                    absl::Span<uint8_t> out) override;
  absl::StatusOr<internal::ObjectListing> list(const std::string& prefix, size_t most) override;

  absl::StatusOr<std::string> put(const std::string& key, Payload payload,
                                  const VersionCondition& condition) override;
  absl::Status remove(const std::string& key, const VersionCondition& condition) override;
  absl::Status copy(const std::string& from, const ObjectInfo& info,
                    const std::string& to) override;

  absl::StatusOr<Upload> begin_upload(const std::string& key) override;
  absl::StatusOr<UploadedPart> put_part(const Upload& upload, int number, Payload payload) override;
  absl::Status complete_upload(const Upload& upload,
                               const std::vector<UploadedPart>& parts) override;
  absl::Status abort_upload(const Upload& upload) override;
  absl::StatusOr<std::vector<Upload>> uploads_of(const std::string& key) override;

 private:
  // Sends a GET whose body goes to `download`.
  absl::StatusOr<ObjectInfo> fetch(Call call, Download& download);
  // The error of a read of an object that has been replaced.
  absl::Status replaced(const std::string& key) const;
  // What a new object is stored with.
  HttpHeaders object_headers() const;

  absl::StatusOr<Upload> begin_upload(const std::string& key, bool with_checksums);
  absl::Status complete_upload(const Upload& upload, const std::vector<UploadedPart>& parts,
                               bool with_checksums);
  absl::Status check_version(const std::string& key, const std::string& version);
  // A request to copy to `to`, or to a part of it.
  Call copy_call(const std::string& from, const ObjectInfo& info, const std::string& to) const;
  absl::Status copy_in_parts(const std::string& from, const ObjectInfo& info, const Upload& upload);

  Client client_;
};

}  // namespace tfckpt::cloud

#endif  // TFCKPT_CLOUD_BUCKET_H_
