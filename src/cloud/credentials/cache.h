// Keeps credentials between requests, and renews them in time.

#ifndef TFCKPT_CLOUD_CREDENTIALS_CACHE_H_
#define TFCKPT_CLOUD_CREDENTIALS_CACHE_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "cloud/credentials/credentials.h"
#include "cloud/system.h"
#include "tfckpt/cloud.h"

namespace tfckpt::cloud {

// One place that credentials come from.
struct CredentialSource {
  // For a message: "the environment".
  std::string name;
  // Reads or asks for them afresh.
  std::function<absl::StatusOr<CloudCredentials>()> fetch;
};

// Gives no credentials, so that requests go unsigned.
inline CredentialSource unsigned_source(const std::string& variable) {
  return {variable + " (unsigned)", [] { return CloudCredentials(); }};
}

// `choose` is called until a source of its choice has given credentials. All renewals then go to
// that source, so that its outage never makes a job somebody else.
//
// Credentials are renewed five minutes before they expire, or half way through a shorter life.
// One caller does that while the others go on with the old ones, which also stay in use if it
// fails. Errors are Unavailable or DeadlineExceeded if they may pass, and else Unauthenticated.
std::shared_ptr<CredentialProvider> cached_credentials(
    std::function<absl::StatusOr<CredentialSource>()> choose, const System& system);

}  // namespace tfckpt::cloud

#endif  // TFCKPT_CLOUD_CREDENTIALS_CACHE_H_
