// The options that the program has set, the buckets that it has opened, and the two URL schemes.

#include "tfckpt/cloud.h"

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/text.h"
#include "cloud/bucket.h"
#include "cloud/config.h"
#include "os/mutex.h"
#include "os/per_process.h"
#include "tfckpt/internal/object_store.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cloud {
namespace {

// One call of set_cloud_options(). They form a list that only grows, so that reading it takes no
// lock, which a forked child might find held.
struct OptionsCall {
  std::string buckets;
  CloudOptions options;
  const OptionsCall* earlier = nullptr;
};
std::atomic<const OptionsCall*> latest_options{nullptr};

// Null if none applies.
const OptionsCall* options_for(const std::string& scheme, const std::string& url) {
  for (const std::string& buckets : {url, scheme, std::string()}) {
    for (const OptionsCall* call = latest_options; call != nullptr; call = call->earlier) {
      if (call->buckets == buckets) return call;
    }
  }
  return nullptr;
}

struct OpenBuckets {
  struct Entry {
    const OptionsCall* options = nullptr;
    std::shared_ptr<Bucket> bucket;
  };
  os::Mutex mutex;
  std::map<std::string, Entry> by_url ABSL_GUARDED_BY(mutex);
};

absl::StatusOr<std::shared_ptr<internal::ObjectStore>> open_bucket(Dialect dialect,
                                                                   const std::string& name) {
  // Never destroyed, since a save may outlast main().
  static auto* const all = new os::OwnedPerProcess<OpenBuckets>;
  const std::string scheme = internal::cat(scheme_of(dialect), "://");
  const std::string url = scheme + name;
  OpenBuckets& open = all->get();
  const os::MutexLock lock(open.mutex);
  const OptionsCall* const call = options_for(scheme, url);
  if (const auto found = open.by_url.find(url);
      found != open.by_url.end() && found->second.options == call) {
    return found->second.bucket;
  }

  const CloudOptions options = call != nullptr ? call->options : CloudOptions();
  const System system = real_system();
  const absl::StatusOr<BucketConfig> config = configure_bucket(dialect, name, options, system);
  if (!config.ok())
    return internal::annotate(config.status(), "cannot use " + internal::quote(url));
  auto bucket =
      std::make_shared<Bucket>(*config, options, system, curl_transport(config->transport));
  open.by_url[url] = {call, bucket};
  return bucket;
}

bool register_schemes() {
  for (const Dialect dialect : {Dialect::kS3, Dialect::kGoogle}) {
    internal::register_url_scheme(scheme_of(dialect), [dialect](const std::string& bucket) {
      return open_bucket(dialect, bucket);
    });
  }
  return true;
}

// "", "s3://" or "s3://name", from the same with or without a slash after the name.
absl::StatusOr<std::string> buckets_named(std::string_view text) {
  if (text.empty() || text == "s3://" || text == "gs://") return std::string(text);
  const std::string_view url = text.substr(0, text.size() - (text.back() == '/' ? 1 : 0));
  const std::string_view scheme = url.substr(0, std::string_view("s3://").size());
  if ((scheme == "s3://" || scheme == "gs://") &&
      check_bucket_name(url.substr(scheme.size())).ok()) {
    return std::string(url);
  }
  return absl::InvalidArgumentError(
      internal::cat("cloud options are for a bucket (\"s3://name\"), a scheme (\"gs://\") or all "
                    "buckets (\"\"), not for ",
                    internal::quote(text)));
}

}  // namespace

// Initialising this registers the schemes. No program refers to it, so CMakeLists.txt has the
// linker ask for it by name.
extern "C" {
TFCKPT_SCHEMES_API extern const bool tfckpt_cloud_schemes;
const bool tfckpt_cloud_schemes = register_schemes();
}

}  // namespace tfckpt::cloud

namespace tfckpt {

absl::Status set_cloud_options(std::string_view buckets, CloudOptions options) {
  TFCKPT_ASSIGN_OR_RETURN(std::string named, cloud::buckets_named(buckets));
  TFCKPT_RETURN_IF_ERROR(cloud::check_options(options));
  auto* const call = new cloud::OptionsCall{std::move(named), std::move(options)};
  while (!cloud::latest_options.compare_exchange_weak(call->earlier, call)) continue;
  return absl::OkStatus();
}

}  // namespace tfckpt
