#include "cloud/fake_cloud.h"

#include <atomic>
#include <cmath>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "base/text.h"
#include "cloud/bucket.h"
#include "cloud/dialect.h"
#include "cloud/signer.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::test {
namespace {

using cloud::header_of;
using cloud::HttpResponse;
using internal::cat;
using Halves = std::pair<std::string, std::string>;

Halves cut_at(const std::string& text, const char* separator) {
  return absl::StrSplit(text, absl::MaxSplits(separator, 1));
}

cloud::Dialect dialect_of(Rules rules) {
  return rules == Rules::kGoogle ? cloud::Dialect::kGoogle : cloud::Dialect::kS3;
}

FakeRequest decode(const cloud::HttpRequest& sent) {
  FakeRequest request;
  request.method = sent.method;
  request.headers = sent.headers;
  const auto [location, query] = cut_at(cut_at(sent.url, "://").second, "?");
  const auto [host, path] = cut_at(location, "/");
  request.host = host;
  const Halves named = internal::starts_with(host, cat(FakeBucket::kName, "."))
                           ? Halves(FakeBucket::kName, path)
                           : cut_at(path, "/");
  request.bucket = named.first;
  request.key = cloud::url_decode(named.second);
  for (const absl::string_view pair : absl::StrSplit(query, '&', absl::SkipEmpty())) {
    const auto [name, value] = cut_at(std::string(pair), "=");
    request.query[name] = cloud::url_decode(value);
  }
  return request;
}

}  // namespace

std::shared_ptr<FakeCloud> FakeCloud::create(Rules rules, Quirks quirks) {
  return std::shared_ptr<FakeCloud>(new FakeCloud(rules, std::move(quirks)));
}

std::string FakeCloud::url() const {
  return cat(cloud::scheme_of(dialect_of(bucket_.rules())), "://", FakeBucket::kName);
}

absl::StatusOr<std::shared_ptr<internal::ObjectStore>> FakeCloud::open(
    CloudOptions options, const std::string& bucket,
    const std::function<void(cloud::BucketConfig&)>& adjust) {
  const std::shared_ptr<FakeCloud> self = shared_from_this();
  if (options.endpoint.empty()) options.endpoint = "https://store.invalid";
  if (!options.credentials) options.credentials = [self] { return self->current_credentials(); };
  TFCKPT_ASSIGN_OR_RETURN(
      cloud::BucketConfig config,
      cloud::configure_bucket(dialect_of(bucket_.rules()), bucket, options, system()));
  if (adjust) adjust(config);
  return std::make_shared<cloud::Bucket>(config, options, system(), self);
}

void FakeCloud::serve_urls(const CloudOptions& options) {
  internal::register_url_scheme(
      cloud::scheme_of(dialect_of(bucket_.rules())),
      [self = shared_from_this(), options, ours = open(options)](const std::string& bucket) {
        return bucket == FakeBucket::kName ? ours : self->open(options, bucket);
      });
}

void FakeCloud::set_faults(std::function<Fault(const FakeRequest&)> choose) {
  const std::lock_guard lock(mutex_);
  choose_fault_ = std::move(choose);
}

void FakeCloud::fail_next(Fault fault, int times) {
  set_faults([fault, left = std::make_shared<std::atomic<int>>(times)](const FakeRequest&) {
    return (*left)-- > 0 ? fault : Fault::kNone;
  });
}

void FakeCloud::deliver_late_requests() {
  const std::lock_guard lock(mutex_);
  for (const FakeRequest& request : std::exchange(late_, {})) {
    bucket_.answer(request, now_ + bucket_.quirks().clock_skew);
  }
}

void FakeCloud::expire_credentials() {
  const std::lock_guard lock(mutex_);
  ++session_;
}

std::vector<FakeRequest> FakeCloud::requests() const {
  const std::lock_guard lock(mutex_);
  return requests_;
}

std::map<std::string, std::string> FakeCloud::objects() const {
  const std::lock_guard lock(mutex_);
  std::map<std::string, std::string> all;
  for (const auto& [key, object] : bucket_.objects()) all[key] = object.bytes;
  return all;
}

size_t FakeCloud::unfinished_uploads() const {
  const std::lock_guard lock(mutex_);
  return bucket_.unfinished_uploads();
}

double FakeCloud::now() const {
  const std::lock_guard lock(mutex_);
  return now_;
}

void FakeCloud::advance(double seconds) {
  const std::lock_guard lock(mutex_);
  now_ += seconds;
}

cloud::System FakeCloud::system() {
  const std::shared_ptr<FakeCloud> self = shared_from_this();
  return {[](const std::string&) { return std::string(); }, [self] { return self->now(); },
          [self](double seconds) { self->advance(seconds); }};
}

CloudCredentials FakeCloud::current_credentials() const {
  const std::lock_guard lock(mutex_);
  CloudCredentials credentials;
  if (bucket_.quirks().bearer_tokens) {
    credentials.bearer_token = cat("secret-bearer-", session_);
    return credentials;
  }
  credentials.access_key_id = cat("key-", session_);
  credentials.secret_access_key = cat("secret-key-", session_);
  if (bucket_.rules() == Rules::kAws) credentials.session_token = cat("secret-token-", session_);
  return credentials;
}

HttpResponse FakeCloud::check_signature(const cloud::HttpRequest& request) const {
  const CloudCredentials valid = current_credentials();
  const std::string proof = header_of(request.headers, "authorization");
  if (proof.empty()) return error_reply(403, "AccessDenied");
  // These refusals repeat the token, as a careless server's might.
  if (internal::starts_with(proof, "Bearer ")) {
    if (proof == "Bearer " + valid.bearer_token) return {};
    return error_reply(401, "AuthenticationRequired", proof);
  }
  // "<algorithm> Credential=<key>/<day>/<region>/..."
  const std::vector<std::string> words = absl::StrSplit(proof, absl::ByAnyChar("=/"));
  if (words.at(1) != valid.access_key_id) {
    const std::string token = header_of(request.headers, "x-amz-security-token");
    return token.empty() ? error_reply(403, "InvalidAccessKeyId")
                         : error_reply(400, "ExpiredToken", token);
  }
  const Quirks& quirks = bucket_.quirks();
  if (bucket_.rules() == Rules::kAws && words.at(3) != quirks.region) {
    HttpResponse reply = error_reply(301, "PermanentRedirect");
    reply.headers["x-amz-bucket-region"] = quirks.region;
    return reply;
  }

  const cloud::Dialect dialect = dialect_of(bucket_.rules());
  absl::Time signed_at;
  absl::ParseTime("%E4Y%m%dT%H%M%SZ",
                  header_of(request.headers, cloud::vendor_header(dialect, "date")), &signed_at,
                  nullptr);
  const auto time = static_cast<double>(absl::ToUnixSeconds(signed_at));
  if (std::abs(time - (now_ + quirks.clock_skew)) > 15 * 60) {
    return error_reply(403, "RequestTimeTooSkewed");
  }
  cloud::HttpRequest again = request;
  for (const char* name : {"authorization", "expect"}) again.headers.erase(name);
  if (!cloud::sign(valid, {dialect, words.at(3), time}, again).ok() ||
      again.headers["authorization"] != proof) {
    return error_reply(403, "SignatureDoesNotMatch");
  }
  return {};
}

HttpResponse FakeCloud::answer(const cloud::HttpRequest& sent, FakeRequest request, Fault fault) {
  if (HttpResponse refusal = check_signature(sent); refusal.status != 0) return refusal;
  const bool is_slow = (request.method == "POST" && request.query.count("uploadId") != 0) ||
                       request.headers.count("x-amz-copy-source") != 0;
  request.body.assign(sent.body.begin(), sent.body.end());
  switch (fault) {
    case Fault::kTimeout408:
      return error_reply(408, "RequestTimeout");
    case Fault::kDenied403:
      return error_reply(403, "AccessDenied", "Access Denied");
    case Fault::kConflict409:
      return error_reply(409, "ConditionalRequestConflict");
    case Fault::kInternal500:
      return {500, {}, "<html>oops</html>"};
    case Fault::kSlowDown503:
      return error_reply(503, "SlowDown", "Please reduce your request rate.");
    case Fault::kErrorIn200:
      return error_reply(is_slow ? 200 : 500, "InternalError");
    case Fault::kLate:
      late_.push_back(std::move(request));
      return {};
    case Fault::kGarbledBody:
      if (request.method == "PUT" && !request.body.empty()) request.body[0] ^= 1;
      break;
    default:
      break;
  }
  return bucket_.answer(request, now_ + bucket_.quirks().clock_skew);
}

absl::StatusOr<HttpResponse> FakeCloud::send(const cloud::HttpRequest& sent) {
  const FakeRequest request = decode(sent);
  std::unique_lock lock(mutex_);
  requests_.push_back(request);
  const auto choose = choose_fault_;
  lock.unlock();
  const Fault fault = choose ? choose(request) : Fault::kNone;
  if (fault == Fault::kUnreachable) return absl::UnavailableError("no connection");

  lock.lock();
  HttpResponse reply = fault == Fault::kStall ? HttpResponse() : answer(sent, request, fault);
  if (fault == Fault::kStall || fault == Fault::kLate) {
    now_ += sent.stall_secs;
    return absl::DeadlineExceededError("no answer");
  }
  reply.headers["date"] = cloud::format_http_date(now_ + bucket_.quirks().clock_skew);
  lock.unlock();
  if (fault == Fault::kLostReply) return absl::UnavailableError("connection reset");

  reply.headers["content-length"] = cat(reply.body.size());
  if (fault == Fault::kCutOff || fault == Fault::kSilentlyCutOff) {
    reply.body.resize(reply.body.size() / 2);
  }
  if (sent.receive && reply.succeeded()) {
    const std::string body = std::exchange(reply.body, "");
    // The pieces grow, so that small and large bodies both come in several.
    for (size_t at = 0, size = 3; at < body.size(); at += size, size *= 2) {
      if (!sent.receive(reply, std::string_view(body).substr(at, size))) return reply;
    }
  }
  if (fault == Fault::kCutOff) return absl::UnavailableError("the body was cut off");
  return reply;
}

}  // namespace tfckpt::test
