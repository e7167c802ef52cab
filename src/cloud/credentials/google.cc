// The order in which Google credentials are looked for. After HMAC keys, it is that of Google's
// own libraries.

#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/text.h"
#include "cloud/credentials/cache.h"
#include "cloud/credentials/credentials.h"
#include "cloud/credentials/google_tokens.h"
#include "os/environment.h"

namespace tfckpt::cloud {
namespace {

// Where `gcloud auth application-default login` saves.
std::string gcloud_login_path(const System& system) {
  const std::string folder = trimmed_variable(system, "CLOUDSDK_CONFIG");
  const std::string app_data = system.variable(os::kAppDataVariable);
  const std::string usual = app_data.empty() ? "~/.config/gcloud" : app_data + "/gcloud";
  return expand_home(folder.empty() ? usual : folder, system) +
         "/application_default_credentials.json";
}

// The source that it returns refers to `context`.
absl::StatusOr<CredentialSource> choose_google_source(const CredentialContext& context) {
  const System& system = context.system;
  if (context.options.credentials) {
    return CredentialSource{"the callback", [&] { return context.options.credentials(); }};
  }
  if (is_switched_on(trimmed_variable(system, "GS_NO_SIGN_REQUEST"))) {
    return unsigned_source("GS_NO_SIGN_REQUEST");
  }
  if (has_environment_keys(system, "GS_")) {
    return CredentialSource{"the environment", [&] { return environment_keys(system, "GS_"); }};
  }
  const std::string named =
      expand_home(trimmed_variable(system, "GOOGLE_APPLICATION_CREDENTIALS"), system);
  if (!named.empty()) {
    return CredentialSource{"GOOGLE_APPLICATION_CREDENTIALS",
                            [&context, named] { return google_file_token(context, named); }};
  }
  const std::string login = gcloud_login_path(system);
  if (is_visible_file(login)) {
    return CredentialSource{"gcloud's login",
                            [&context, login] { return google_file_token(context, login); }};
  }
  const absl::Status instance = find_google_instance(context);
  if (instance.ok()) {
    return CredentialSource{"the instance's service account",
                            [&] { return google_instance_token(context); }};
  }
  if (!absl::IsNotFound(instance)) return instance;
  return absl::UnauthenticatedError(internal::cat(
      "found no Google credentials. Tried GS_ACCESS_KEY_ID and GOOGLE_APPLICATION_CREDENTIALS (not "
      "set), ",
      internal::quote(login), " (no such file) and the instance (", instance.message(),
      "). Run `gcloud auth application-default login` or, to read a public bucket, set "
      "GS_NO_SIGN_REQUEST=true"));
}

}  // namespace

std::shared_ptr<CredentialProvider> google_credentials(const CloudOptions& options,
                                                       const System& system,
                                                       std::shared_ptr<HttpTransport> http) {
  const CredentialContext context{options, system, std::move(http)};
  return cached_credentials([context] { return choose_google_source(context); }, system);
}

}  // namespace tfckpt::cloud
