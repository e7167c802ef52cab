// Sends a request to a bucket until it succeeds, or cannot.
//
// Each attempt is signed afresh. What may pass is tried again after a wait. What can be put right
// is tried again at once: the region, the clock, credentials that have expired.

#ifndef TFCKPT_CLOUD_CLIENT_H_
#define TFCKPT_CLOUD_CLIENT_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "cloud/address.h"
#include "cloud/config.h"
#include "cloud/credentials/credentials.h"
#include "cloud/dialect.h"
#include "cloud/download.h"
#include "cloud/http.h"
#include "cloud/system.h"
#include "os/mutex.h"
#include "os/per_process.h"

namespace tfckpt::cloud {

struct Call {
  // For messages: "cannot <verb> s3://bucket/key".
  std::string verb;
  std::string method;
  std::string key;
  Query query = {};
  HttpHeaders headers = {};
  absl::Span<const uint8_t> body = {};
  // The request goes to the bucket, and `key` is only for messages.
  bool is_listing = false;
  // The server may work in silence for minutes.
  bool is_slow = false;
  // A header to do without if the server does not implement it.
  std::string dispensable_header = {};
  // Takes the body, if it is an object's.
  Download* download = nullptr;
  // Reads a reply that reports success. Unavailable leads to another attempt.
  std::function<absl::Status(const HttpResponse&)> read_reply = nullptr;

  void add(const Header& header) { headers[header.name] = header.value; }
};

// Thread-safe.
class Client {
 public:
  Client(BucketConfig config, System system, std::shared_ptr<HttpTransport> http,
         std::shared_ptr<CredentialProvider> credentials);

  const BucketConfig& config() const { return config_; }
  Dialect dialect() const { return config_.address.dialect; }

  // Errors have the codes of Refusal::status, and name the bucket and the key.
  absl::Status send(Call call);

  // `cause`, as the error of a call.
  absl::Status failure(const std::string& verb, const std::string& key,
                       const absl::Status& cause) const;

 private:
  struct Attempt;
  struct LearntRegion {
    os::Mutex mutex;
    std::string name ABSL_GUARDED_BY(mutex);
  };

  Attempt attempt(const Call& call, bool ask_before_body);
  // Whether another attempt would differ in what was refused.
  bool correct(const Attempt& failed, Call& call);
  absl::Status explain(const Attempt& failed) const;
  // True once a minute at most, however many requests are failing.
  bool should_warn_now();
  std::string region();

  const BucketConfig config_;
  const System system_;
  const std::shared_ptr<HttpTransport> http_;
  const std::shared_ptr<CredentialProvider> credentials_;
  os::OwnedPerProcess<LearntRegion> learnt_region_;
  // The server's clock less this machine's.
  std::atomic<double> clock_skew_{0};
  std::atomic<double> last_warning_{0};
  std::atomic<bool> has_answered_{false};
};

}  // namespace tfckpt::cloud

#endif  // TFCKPT_CLOUD_CLIENT_H_
