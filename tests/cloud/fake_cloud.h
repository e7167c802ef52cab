// An object store's server, in this process, behind tfckpt::cloud's transport.
//
// It reads the same HTTP requests as a real one, follows the documented rules of AWS, Google or R2,
// and fails on demand. Its clock moves only when the client sleeps, so waiting costs nothing.
//
//   const auto cloud = FakeCloud::create(Rules::kGoogle);
//   cloud->serve_urls();  // "gs://bucket/..." now leads here, for a Saver or a reader.
//   cloud->fail_next(Fault::kLostReply);

#ifndef TFCKPT_TESTS_CLOUD_FAKE_CLOUD_H_
#define TFCKPT_TESTS_CLOUD_FAKE_CLOUD_H_

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cloud/config.h"
#include "cloud/fake_bucket.h"
#include "cloud/http.h"
#include "cloud/system.h"
#include "tfckpt/cloud.h"
#include "tfckpt/internal/object_store.h"

namespace tfckpt::test {

enum class Fault {
  kNone,
  // The request has no effect.
  kUnreachable,
  kStall,
  kTimeout408,
  kDenied403,
  kConflict409,
  kInternal500,
  kSlowDown503,
  kGarbledBody,
  // Only a copy and the completion of an upload answer so. For any other request it is a 500.
  kErrorIn200,
  // The request takes effect.
  kLostReply,
  // The connection breaks half way through the reply's body, or seems to end properly there.
  kCutOff,
  kSilentlyCutOff,
  // The client times out, and the request takes effect at deliver_late_requests().
  kLate,
};

// Thread-safe.
class FakeCloud final : public cloud::HttpTransport,
                        public std::enable_shared_from_this<FakeCloud> {
 public:
  static std::shared_ptr<FakeCloud> create(Rules rules, Quirks quirks = {});

  // "s3://bucket" or "gs://bucket".
  std::string url() const;
  // A client of its own, as another process would have. Where `options` has no endpoint or
  // credentials, it gets this server's.
  absl::StatusOr<std::shared_ptr<internal::ObjectStore>> open(
      CloudOptions options = {}, const std::string& bucket = FakeBucket::kName,
      const std::function<void(cloud::BucketConfig&)>& adjust = nullptr);
  // Leads every URL of the scheme here, for the rest of the process or until another does.
  void serve_urls(const CloudOptions& options = {});

  // `choose` is asked about each request, on the thread that sends it and with no lock held, so it
  // may block, or use this server.
  void set_faults(std::function<Fault(const FakeRequest&)> choose);
  void fail_next(Fault fault, int times = 1);
  void deliver_late_requests();
  // Refuses every key and token that has been given out so far.
  void expire_credentials();

  // Every request so far, without its body.
  std::vector<FakeRequest> requests() const;
  std::map<std::string, std::string> objects() const;
  size_t unfinished_uploads() const;

  double now() const;
  void advance(double seconds);
  // This clock, and an empty environment.
  cloud::System system();

  absl::StatusOr<cloud::HttpResponse> send(const cloud::HttpRequest& sent) override;

 private:
  FakeCloud(Rules rules, Quirks quirks) : bucket_(rules, std::move(quirks)) {}

  CloudCredentials current_credentials() const;
  // The reply to a request that is not properly signed, or one whose status is 0.
  cloud::HttpResponse check_signature(const cloud::HttpRequest& request) const;
  cloud::HttpResponse answer(const cloud::HttpRequest& sent, FakeRequest request, Fault fault);

  mutable std::recursive_mutex mutex_;
  FakeBucket bucket_;
  double now_ = 1'700'000'000;
  int session_ = 1;
  std::function<Fault(const FakeRequest&)> choose_fault_;
  std::vector<FakeRequest> requests_;
  std::vector<FakeRequest> late_;
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_CLOUD_FAKE_CLOUD_H_
