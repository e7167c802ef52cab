#include "cloud/client.h"

#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/numbers.h"
#include "base/text.h"
#include "cloud/backoff.h"
#include "cloud/refusal.h"
#include "cloud/signer.h"

namespace tfckpt::cloud {
namespace {

using internal::cat;

bool may_pass(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status);
}

// The least wait that a reply asks for. Google and R2 take one write a second to a name, and
// answer 429 to more.
double wait_asked_by(const HttpResponse& reply) {
  int seconds = 0;
  if (absl::SimpleAtoi(header_of(reply.headers, "retry-after"), &seconds) && seconds > 0) {
    return seconds;
  }
  return reply.status == 429 ? 1 : 0;
}

}  // namespace

struct Client::Attempt {
  absl::Status status;
  // What it was signed with. There are no credentials if getting them is what failed.
  std::optional<CloudCredentials> credentials;
  std::string region;
  double clock_skew = 0;
  // Its status is 0 if there was none.
  HttpResponse reply;
  std::optional<Refusal> refusal;
};

Client::Client(BucketConfig config, System system, std::shared_ptr<HttpTransport> http,
               std::shared_ptr<CredentialProvider> credentials)
    : config_(std::move(config)),
      system_(std::move(system)),
      http_(std::move(http)),
      credentials_(std::move(credentials)) {}

absl::Status Client::send(Call call) {
  constexpr int kMostCorrections = 4;
  constexpr double kWarnAfterSeconds = 15;
  // An empty key would address the bucket itself.
  const absl::Status checked = call.key.empty() && !call.is_listing
                                   ? absl::InvalidArgumentError("the URL names no object")
                                   : check_key(call.key);
  if (!checked.ok()) return failure(call.verb, call.key, checked);

  Backoff backoff(system_);
  int corrections = 0;
  bool ask_before_body = false;
  for (int attempts = 1;; ++attempts) {
    const Attempt last = attempt(call, ask_before_body);
    if (last.status.ok()) return last.status;
    if (corrections < kMostCorrections && correct(last, call)) {
      ++corrections;
      continue;
    }
    absl::Status status = failure(call.verb, call.key, explain(last));
    if (!may_pass(status)) return status;

    const double limit = has_answered_ ? config_.retry_secs : config_.first_retry_secs;
    if (backoff.elapsed() >= kWarnAfterSeconds && should_warn_now()) {
      internal::warn(status.message(), "; still trying");
    }
    if (!backoff.wait(wait_asked_by(last.reply), limit)) {
      return {status.code(), cat(status.message(), "; gave up after ", attempts,
                                 attempts == 1 ? " attempt" : " attempts", " in ",
                                 std::lround(backoff.elapsed()), " s")};
    }
    // A server that refuses a request may hang up in the middle of its body, and the reason is
    // lost with the connection. Asking first costs a round trip, so only a retry does it.
    ask_before_body = last.reply.status == 0;
  }
}

Client::Attempt Client::attempt(const Call& call, bool ask_before_body) {
  constexpr double kSlowFactor = 10;
  Attempt result;
  absl::StatusOr<CloudCredentials> credentials = credentials_->current();
  if (!credentials.ok()) {
    result.status = credentials.status();
    return result;
  }
  result.credentials = *credentials;
  result.region = region();
  result.clock_skew = clock_skew_;

  HttpRequest request;
  request.method = call.method;
  request.url = config_.address.url(result.region, call.is_listing ? "" : call.key, call.query);
  request.headers = call.headers;
  request.body = call.body;
  request.stall_secs = config_.stall_secs * (call.is_slow ? kSlowFactor : 1);
  if (call.download != nullptr) {
    call.download->restart();
    request.receive = [&](const HttpResponse& reply, std::string_view piece) {
      return call.download->receive(reply, piece);
    };
  }
  result.status =
      sign(*credentials, {dialect(), result.region, system_.now() + result.clock_skew}, request);
  if (!result.status.ok()) return result;
  if (ask_before_body && !call.body.empty()) request.headers["expect"] = "100-continue";

  absl::StatusOr<HttpResponse> reply = http_->send(request);
  if (!reply.ok()) {
    const Endpoint server = config_.address.endpoint_in(result.region);
    result.status = internal::annotate(reply.status(), cat(server.protocol, "://", server.host));
    return result;
  }
  has_answered_ = true;
  result.reply = *std::move(reply);
  result.refusal = refusal_in(result.reply, *credentials);
  if (result.refusal) {
    result.status = result.refusal->status;
  } else if (call.read_reply) {
    result.status = call.read_reply(result.reply);
  }
  return result;
}

bool Client::correct(const Attempt& failed, Call& call) {
  // A signature is good for 15 minutes either way.
  constexpr double kHarmlessSkewSeconds = 240;
  if (!failed.refusal || !failed.credentials) return false;
  const int status = failed.reply.status;

  if (const std::string& named = failed.refusal->region;
      (status / 100 == 3 || status == 400) && is_region_name(named) && named != failed.region) {
    LearntRegion& learnt = learnt_region_.get();
    const os::MutexLock lock(learnt.mutex);
    learnt.name = named;
    return true;
  }
  if (const std::optional<double> date = parse_http_date(header_of(failed.reply.headers, "date"));
      date && (status == 400 || status == 403)) {
    const double skew = *date - system_.now();
    if (std::abs(skew - failed.clock_skew) > kHarmlessSkewSeconds) {
      clock_skew_ = skew;
      return true;
    }
  }
  if (absl::IsUnauthenticated(failed.status)) {
    credentials_->expired(*failed.credentials);
    return true;
  }
  if (absl::IsUnimplemented(failed.status)) return call.headers.erase(call.dispensable_header) > 0;
  return failed.refusal->garbled;
}

absl::Status Client::explain(const Attempt& failed) const {
  const absl::Status& status = failed.status;
  if (!failed.refusal || !(absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status))) {
    return status;
  }
  return {status.code(), cat(status.message(), " (credentials: ", credentials_->source(), ")")};
}

absl::Status Client::failure(const std::string& verb, const std::string& key,
                             const absl::Status& cause) const {
  return internal::annotate(cause, cat("cannot ", verb, " ", config_.address.name_of(key)));
}

bool Client::should_warn_now() {
  constexpr double kQuietSeconds = 60;
  const double now = system_.now();
  double last = last_warning_;
  return now - last >= kQuietSeconds && last_warning_.compare_exchange_strong(last, now);
}

std::string Client::region() {
  LearntRegion& learnt = learnt_region_.get();
  const os::MutexLock lock(learnt.mutex);
  return learnt.name.empty() ? config_.region : learnt.name;
}

}  // namespace tfckpt::cloud
