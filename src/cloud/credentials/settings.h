// Named values that a user or a server supplies: in the environment, a small file or JSON.
//
// Any of them may be a secret, so an error here names the place and never quotes the content.

#ifndef TFCKPT_CLOUD_CREDENTIALS_SETTINGS_H_
#define TFCKPT_CLOUD_CREDENTIALS_SETTINGS_H_

#include <cstddef>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "cloud/system.h"
#include "tfckpt/cloud.h"

namespace tfckpt::cloud {

using Settings = std::map<std::string, std::string>;

// The most that is read from a file or a process.
inline constexpr size_t kLargestSettings = size_t{16} << 20;

// Empty if it is not there.
std::string setting(const Settings& settings, const std::string& name);

// An environment variable without the white space around it, such as a Windows line end.
std::string trimmed_variable(const System& system, const std::string& name);

// Keys from the variables ACCESS_KEY_ID, SECRET_ACCESS_KEY and SESSION_TOKEN, each with `prefix`
// before it. The first tells whether either key is set, and the second fails unless both are.
bool has_environment_keys(const System& system, const std::string& prefix);
absl::StatusOr<CloudCredentials> environment_keys(const System& system, const std::string& prefix);

// Whether a switch is on: "true", "yes", "on" or "1", in any case.
bool is_switched_on(const std::string& value);

// `path` with the home folder for a leading "~/". That is HOME, or else Windows' USERPROFILE. With
// neither, it stays as it is.
std::string expand_home(const std::string& path, const System& system);

// False also if this user may not look into the file's folder.
bool is_visible_file(const std::string& path);

// A file as UTF-8. It need not be a regular one: people set these paths to /dev/null.
absl::StatusOr<std::string> read_settings_file(const std::string& path);

// A file that holds one token, without the white space around it.
absl::StatusOr<std::string> read_token_file(const std::string& path);

// The strings and numbers at the top of a JSON object. `what` names the text in an error.
absl::StatusOr<Settings> parse_json_settings(std::string_view text, std::string_view what);

}  // namespace tfckpt::cloud

#endif  // TFCKPT_CLOUD_CREDENTIALS_SETTINGS_H_
