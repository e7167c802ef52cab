// The objects of a FakeCloud, and each cloud's rules for them.

#ifndef TFCKPT_TESTS_CLOUD_FAKE_BUCKET_H_
#define TFCKPT_TESTS_CLOUD_FAKE_BUCKET_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "cloud/http.h"

namespace tfckpt::test {

// Google ignores S3's conditions, has generations, and copies no parts. R2 wants equal parts, and
// is taken to implement no condition on a removal or on a part's source. Both take one write a
// second to a name.
enum class Rules { kAws, kGoogle, kR2 };

struct Quirks {
  // Small, so that every test pages.
  size_t page_size = 3;
  std::string region = "us-east-1";
  // The server's clock less the client's.
  double clock_skew = 0;
  // For Google: the client gets a bearer token, not HMAC keys.
  bool bearer_tokens = false;
  // Conditions have no effect, or are answered with 501.
  bool ignores_conditions = false;
  bool refuses_conditions = false;
  // A range is answered with 200 and the whole object, or with 200 and the range.
  bool ignores_ranges = false;
  bool ranges_say_200 = false;
};

// A request, decoded.
struct FakeRequest {
  std::string method;
  std::string host;
  std::string bucket;
  std::string key;
  std::map<std::string, std::string> query;
  cloud::HttpHeaders headers;
  std::string body;
};

cloud::HttpResponse error_reply(int status, const std::string& code,
                                const std::string& message = "");

// Not thread-safe.
class FakeBucket {
 public:
  static constexpr char kName[] = "bucket";

  struct Object {
    std::string bytes;
    std::string etag;
    int64_t generation = 0;
    double modified = 0;
  };

  FakeBucket(Rules rules, Quirks quirks) : rules_(rules), quirks_(std::move(quirks)) {}

  cloud::HttpResponse answer(const FakeRequest& request, double now);

  Rules rules() const { return rules_; }
  const Quirks& quirks() const { return quirks_; }
  const std::map<std::string, Object>& objects() const { return objects_; }
  size_t unfinished_uploads() const { return uploads_.size(); }

 private:
  using Reply = cloud::HttpResponse;
  struct Upload {
    std::string key;
    bool has_checksums = false;
    std::map<int, std::string> parts;
  };

  // Each gives a refusal, or none.
  std::optional<Reply> check_checksum(const FakeRequest& request) const;
  std::optional<Reply> check_condition(const FakeRequest& request) const;
  // Or else it sets `bytes` to what a copy is to hold.
  std::optional<Reply> read_source(const FakeRequest& request, std::string& bytes) const;

  Reply get(const FakeRequest& request) const;
  Reply put(const FakeRequest& request);
  Reply remove(const FakeRequest& request);
  Reply put_part(const FakeRequest& request, Upload& upload) const;
  Reply complete(const FakeRequest& request, const Upload& upload);
  Reply list_objects(const FakeRequest& request) const;
  Reply list_uploads(const FakeRequest& request) const;
  // Answers with `body` if the object could be written.
  Reply store(const std::string& key, std::string bytes, const std::string& body);
  cloud::HttpHeaders headers_of(const Object& object) const;

  Rules rules_;
  Quirks quirks_;
  double now_ = 0;
  int64_t serial_ = 1'700'000'000'000'000;
  std::map<std::string, Object> objects_;
  std::map<std::string, Upload> uploads_;
  std::map<std::string, double> last_written_;
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_CLOUD_FAKE_BUCKET_H_
