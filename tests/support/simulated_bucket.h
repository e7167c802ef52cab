// An object store in memory, whose clients can lose requests and replies, or have them come late.

#ifndef TFCKPT_TESTS_SUPPORT_SIMULATED_BUCKET_H_
#define TFCKPT_TESTS_SUPPORT_SIMULATED_BUCKET_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "tfckpt/internal/object_store.h"

namespace tfckpt::test {

// Where real stores differ. The defaults are those of AWS.
struct BucketRules {
  // Equal bytes have equal versions, as with ETags. Google's generations never repeat.
  bool versions_by_content = true;
  bool heeds_write_conditions = true;
  bool heeds_removal_conditions = true;
  // A write on condition of a version creates a key that is missing, as on MinIO.
  bool version_matches_absent = false;
};

struct BucketRequest {
  // "head", "get", "read", "list", "put", "remove", "copy", "begin", "part", "complete", "abort"
  // or "uploads".
  std::string kind;
  std::string key;
  // How many of this client's came before it.
  int64_t number = 0;
};

// What becomes of a request.
enum class Delivery {
  kAnswered,
  // It has no effect, and the client gets Unavailable.
  kLost,
  // It takes effect, and the client gets Unavailable.
  kReplyLost,
  // It takes effect, the reply is lost, and the client gets the answer to a second attempt.
  kRepeated,
  // The client gets Unavailable, and it takes effect at deliver_late_requests().
  kLate,
  // The client gets PermissionDenied.
  kRefused,
};

// Thread-safe. It must be owned by a shared_ptr.
class SimulatedBucket : public std::enable_shared_from_this<SimulatedBucket> {
 public:
  // Called before each request, on its thread and with no lock held, so it may block.
  using Hook = std::function<Delivery(const BucketRequest&)>;

  explicit SimulatedBucket(BucketRules rules = {}) : rules_(rules) {}

  // Makes a client, which stands for one machine, and gives the URL under which that one reaches
  // the bucket: "<scheme>://bucket". With one connection, its requests come in the same order each
  // time.
  std::string connect(const std::string& scheme, Hook hook = nullptr,
                      internal::ObjectStoreSettings settings = {1});

  void deliver_late_requests();
  void advance_clock(double seconds);

  // For setting up and looking on. These are no requests.
  void put(const std::string& key, std::string bytes);
  bool erase(const std::string& key);
  std::optional<std::string> get(const std::string& key) const;
  // Sorted, and without `prefix`.
  std::vector<std::string> names(const std::string& prefix) const;
  size_t unfinished_uploads() const;
  // Of the objects' contents, by all clients.
  uint64_t bytes_downloaded() const;
  uint64_t bytes_uploaded() const;
  // Another bucket with the same objects.
  std::shared_ptr<SimulatedBucket> clone() const;

 private:
  class Client;

  struct Object {
    std::string bytes;
    internal::ObjectInfo info;
  };
  struct OpenUpload {
    std::string key;
    std::map<int, std::string> parts;
  };

  // With the lock held.
  std::string store(const std::string& key, std::string bytes);

  const BucketRules rules_;
  mutable std::mutex mutex_;
  std::map<std::string, Object> objects_;
  std::map<std::string, OpenUpload> uploads_;
  std::vector<std::function<void()>> late_;
  double now_ = 1700000000;
  uint64_t serial_ = 1;
  uint64_t downloaded_ = 0;
  uint64_t uploaded_ = 0;
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_SUPPORT_SIMULATED_BUCKET_H_
