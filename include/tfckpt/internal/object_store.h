// A bucket of an object store, as the core library sees it. tfckpt::cloud implements this for S3
// and Google Cloud Storage, so the core needs no network library.
//
// Keys are literal bytes, relative to the bucket. Every method may be called from several threads
// at once, and has already retried whatever may pass. Errors name the bucket, the key, the cause
// and any remedy. Their codes are:
//
//   NotFound       the store said that there is no such key or upload. Never a missing bucket, a
//                  refusal, a timeout or a reply that was cut off.
//   AlreadyExists  a write's or a removal's condition did not hold. If the request was repeated
//                  after a lost reply, the cause may be its own first attempt.
//   Aborted        a read found that the object is no longer at the version asked for.
//   any other      it failed, and says nothing about the content. A write may have taken effect
//                  all the same, or may yet. Never DataLoss.

#ifndef TFCKPT_INTERNAL_OBJECT_STORE_H_
#define TFCKPT_INTERNAL_OBJECT_STORE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tfckpt/export.h"

namespace tfckpt::internal {

struct ObjectInfo {
  uint64_t size = 0;
  // Unix seconds, by the store's clock.
  double modified = 0;
  // An ETag or a generation, spelled alike by every method, and never empty. Equal bytes may have
  // equal versions.
  std::string version;
};

// The first bytes of an object.
struct ObjectStart {
  ObjectInfo info;
  std::string bytes;
};

// What lies directly under a prefix. Names are without that prefix.
struct ObjectListing {
  struct Entry {
    std::string name;
    ObjectInfo info;
  };
  std::vector<Entry> objects;
  // The longer keys' next parts, each once and without its slash.
  std::vector<std::string> folders;
};

// The version that a key must have for a request to take effect: none for any, and kAbsent if
// there must be no object.
using VersionCondition = std::optional<std::string>;
inline constexpr char kAbsent[] = "";

// Bytes to upload. The store refuses them if they arrive with another checksum.
struct Payload {
  absl::Span<const uint8_t> bytes;
  uint32_t crc32c = 0;
};

// An upload in parts, which becomes an object only when it is completed.
struct Upload {
  std::string key;
  std::string id;
};

struct UploadedPart {
  std::string tag;
  uint32_t crc32c = 0;
};

// Every part but the last has the same size, of at least kSmallestPart.
inline constexpr size_t kSmallestPart = size_t{5} << 20;
inline constexpr int kMostParts = 10000;

// What the user has chosen for a bucket.
struct ObjectStoreSettings {
  // How many requests a transfer keeps in flight, however few the cores are.
  int connections = 48;
  // The most memory that a transfer holds in buffers.
  uint64_t buffer_bytes = uint64_t{384} << 20;
  // The user vouches that no two jobs ever write one run, so the store need not heed conditions.
  bool single_writer = false;
};

class TFCKPT_API ObjectStore {
 public:
  virtual ~ObjectStore() = default;

  virtual ObjectStoreSettings settings() const = 0;

  virtual absl::StatusOr<ObjectInfo> head(const std::string& key) = 0;
  // In one request: the whole object if it has at most `most` bytes, else that many of them.
  virtual absl::StatusOr<ObjectStart> get(const std::string& key, size_t most) = 0;
  // Fills `out` from a range that lies within the object at that version.
  virtual absl::Status read(const std::string& key, const std::string& version, uint64_t offset,
                            absl::Span<uint8_t> out) = 0;
  // `prefix` is empty or ends in a slash. With a `most` above 0 it may stop once it has that many
  // names; otherwise it takes every page.
  virtual absl::StatusOr<ObjectListing> list(const std::string& prefix, size_t most = 0) = 0;

  // Gives the new version. A version condition on a missing key fails, except on a store that
  // then creates it, as MinIO does.
  virtual absl::StatusOr<std::string> put(const std::string& key, Payload payload,
                                          const VersionCondition& condition) = 0;
  // OK if there is no such key. Some stores ignore the condition.
  virtual absl::Status remove(const std::string& key, const VersionCondition& condition) = 0;
  // Copies an object of any size, at that version, within the store. `to` changes atomically.
  virtual absl::Status copy(const std::string& from, const ObjectInfo& info,
                            const std::string& to) = 0;

  virtual absl::StatusOr<Upload> begin_upload(const std::string& key) = 0;
  // Parts are numbered from 0, and may come in any order.
  virtual absl::StatusOr<UploadedPart> put_part(const Upload& upload, int number,
                                                Payload payload) = 0;
  // It has no condition, since Google's has none. NotFound if the upload was aborted, or was
  // completed by an attempt whose reply was lost.
  virtual absl::Status complete_upload(const Upload& upload,
                                       const std::vector<UploadedPart>& parts) = 0;
  // OK if there is no such upload.
  virtual absl::Status abort_upload(const Upload& upload) = 0;
  // The unfinished uploads of exactly this key, which is all that some stores can list.
  virtual absl::StatusOr<std::vector<Upload>> uploads_of(const std::string& key) = 0;
};

// Gives the store for "<scheme>://<bucket>". It is asked at each use, so it must be quick, and
// share connections and credentials between the stores that it gives for one bucket.
using ObjectStoreOpener =
    std::function<absl::StatusOr<std::shared_ptr<ObjectStore>>(const std::string& bucket)>;

// Makes URLs of this scheme, such as "s3", work wherever a path is taken. It replaces an earlier
// opener, and may be called before main().
TFCKPT_API void register_url_scheme(std::string_view scheme, ObjectStoreOpener open);

}  // namespace tfckpt::internal

#endif  // TFCKPT_INTERNAL_OBJECT_STORE_H_
