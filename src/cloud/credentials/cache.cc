#include "cloud/credentials/cache.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "base/text.h"
#include "base/utf8.h"
#include "os/mutex.h"
#include "os/per_process.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cloud {
namespace {

using ChooseSource = std::function<absl::StatusOr<CredentialSource>()>;

constexpr double kRenewEarlySeconds = 300;
// The least time between two fetches, unless the server refuses what the first one gave.
constexpr double kRenewalPauseSeconds = 10;

absl::Status check_credentials(const CloudCredentials& credentials) {
  if (credentials.access_key_id.empty() != credentials.secret_access_key.empty()) {
    return absl::InvalidArgumentError("an access key id and its secret must come together");
  }
  for (const std::string* text : {&credentials.access_key_id, &credentials.secret_access_key,
                                  &credentials.session_token, &credentials.bearer_token}) {
    if (internal::has_invisible_character(*text)) {
      return absl::InvalidArgumentError("a key or token holds a line break or invisible character");
    }
  }
  return absl::OkStatus();
}

// A source's NotFound or DataLoss must not be taken for a checkpoint's.
absl::Status as_credentials_error(const absl::Status& status) {
  if (absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status)) return status;
  return absl::UnauthenticatedError(status.message());
}

// The cache of one process.
class CredentialCache {
 public:
  absl::StatusOr<CloudCredentials> current(const ChooseSource& choose, const System& system) {
    {
      os::MutexLock lock(mutex_);
      const double now = system.now();
      if (now < usable_until_ && (now < renew_at_ || renewing_)) return credentials_;
      if (renewing_) {
        const uint64_t awaited = renewals_;
        while (renewals_ == awaited) renewed_.wait(mutex_);
        if (!last_error_.ok()) return last_error_;
        return credentials_;
      }
      renewing_ = true;
    }
    const absl::Cleanup wake_the_others = [this] { end_renewal(); };
    absl::StatusOr<CloudCredentials> fresh = fetch(choose);
    if (fresh.ok()) {
      keep(*fresh, system.now());
      return fresh;
    }
    const absl::Status error = as_credentials_error(fresh.status());
    std::optional<CloudCredentials> old = fall_back(error, system.now());
    if (!old) return error;
    internal::warn(error.message(), "; going on with the present ones, which have not expired");
    return *std::move(old);
  }

  void expired(const CloudCredentials& refused) {
    os::MutexLock lock(mutex_);
    if (refused.access_key_id == credentials_.access_key_id &&
        refused.session_token == credentials_.session_token &&
        refused.bearer_token == credentials_.bearer_token) {
      usable_until_ = -kForever;
    }
  }

  CredentialSource source() const {
    os::MutexLock lock(mutex_);
    return source_;
  }

 private:
  static constexpr double kForever = std::numeric_limits<double>::infinity();

  absl::StatusOr<CloudCredentials> fetch(const ChooseSource& choose) {
    CredentialSource from = source();
    if (!from.fetch) {
      TFCKPT_ASSIGN_OR_RETURN(from, choose());
    }
    absl::StatusOr<CloudCredentials> fresh = from.fetch();
    const absl::Status status = fresh.ok() ? check_credentials(*fresh) : fresh.status();
    TFCKPT_RETURN_IF_ERROR(internal::annotate(status, "cannot get credentials from " + from.name));
    os::MutexLock lock(mutex_);
    source_ = std::move(from);
    return fresh;
  }

  // Fresh credentials are used even if they look expired, as this machine's clock may be wrong.
  void keep(const CloudCredentials& fresh, double now) {
    os::MutexLock lock(mutex_);
    const double life = fresh.expires_at.value_or(kForever) - now;
    credentials_ = fresh;
    last_error_ = absl::OkStatus();
    usable_until_ = now + std::max(kRenewalPauseSeconds, life);
    renew_at_ = now + std::max({kRenewalPauseSeconds, life / 2, life - kRenewEarlySeconds});
  }

  // Notes a failed renewal, and gives the old credentials if they are still of use.
  std::optional<CloudCredentials> fall_back(const absl::Status& error, double now) {
    os::MutexLock lock(mutex_);
    last_error_ = error;
    renew_at_ = now + kRenewalPauseSeconds;
    if (now >= usable_until_) return std::nullopt;
    return credentials_;
  }

  void end_renewal() {
    os::MutexLock lock(mutex_);
    renewing_ = false;
    ++renewals_;
    renewed_.notify_all();
  }

  mutable os::Mutex mutex_;
  os::ConditionVariable renewed_;
  CredentialSource source_ ABSL_GUARDED_BY(mutex_);
  CloudCredentials credentials_ ABSL_GUARDED_BY(mutex_);
  // The outcome of the last renewal, for the callers that waited for it.
  absl::Status last_error_ ABSL_GUARDED_BY(mutex_) = absl::UnavailableError("no credentials yet");
  double usable_until_ ABSL_GUARDED_BY(mutex_) = -kForever;
  double renew_at_ ABSL_GUARDED_BY(mutex_) = -kForever;
  bool renewing_ ABSL_GUARDED_BY(mutex_) = false;
  uint64_t renewals_ ABSL_GUARDED_BY(mutex_) = 0;
};

class CachingProvider final : public CredentialProvider {
 public:
  CachingProvider(ChooseSource choose, System system)
      : choose_(std::move(choose)), system_(std::move(system)) {}

  absl::StatusOr<CloudCredentials> current() override {
    return cache_.get().current(choose_, system_);
  }
  void expired(const CloudCredentials& refused) override { cache_.get().expired(refused); }
  std::string source() const override { return cache_.get().source().name; }

 private:
  const ChooseSource choose_;
  const System system_;
  mutable os::OwnedPerProcess<CredentialCache> cache_;
};

}  // namespace

std::shared_ptr<CredentialProvider> cached_credentials(ChooseSource choose, const System& system) {
  return std::make_shared<CachingProvider>(std::move(choose), system);
}

}  // namespace tfckpt::cloud
