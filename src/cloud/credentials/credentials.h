// Where a bucket's keys or token come from.

#ifndef TFCKPT_CLOUD_CREDENTIALS_CREDENTIALS_H_
#define TFCKPT_CLOUD_CREDENTIALS_CREDENTIALS_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "cloud/http.h"
#include "cloud/system.h"
#include "tfckpt/cloud.h"

namespace tfckpt::cloud {

// Thread-safe, and usable in a forked child.
class CredentialProvider {
 public:
  virtual ~CredentialProvider() = default;

  // What to sign the next attempt with. It is asked before each one, so it must be quick unless
  // they are due for renewal. An error holds no secret, and is never NotFound, AlreadyExists,
  // Aborted or DataLoss. The caller asks again, with backoff, after Unavailable and
  // DeadlineExceeded.
  virtual absl::StatusOr<CloudCredentials> current() = 0;

  // The server refused these as expired, so current() should fetch others. Many threads may report
  // the same ones, also after they have been replaced.
  virtual void expired(const CloudCredentials& refused) = 0;

  // Where the last ones came from, for a message: "the environment", "profile \"ml\"".
  virtual std::string source() const = 0;
};

// Neither does any work until current() is called. `options.region` is already resolved, and
// `http` has the bucket's proxy and certificate authorities.
std::shared_ptr<CredentialProvider> aws_credentials(const CloudOptions& options,
                                                    const System& system,
                                                    std::shared_ptr<HttpTransport> http);
std::shared_ptr<CredentialProvider> google_credentials(const CloudOptions& options,
                                                       const System& system,
                                                       std::shared_ptr<HttpTransport> http);

}  // namespace tfckpt::cloud

#endif  // TFCKPT_CLOUD_CREDENTIALS_CREDENTIALS_H_
