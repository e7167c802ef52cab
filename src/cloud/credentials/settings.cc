#include "cloud/credentials/settings.h"

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/text.h"
#include "base/text_file.h"
#include "nlohmann/json.hpp"
#include "os/native_path.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cloud {

using internal::cat;
using internal::quote;

std::string setting(const Settings& settings, const std::string& name) {
  const auto found = settings.find(name);
  return found == settings.end() ? std::string() : found->second;
}

std::string trimmed_variable(const System& system, const std::string& name) {
  std::string value = system.variable(name);
  absl::StripAsciiWhitespace(&value);
  return value;
}

bool has_environment_keys(const System& system, const std::string& prefix) {
  return !trimmed_variable(system, prefix + "ACCESS_KEY_ID").empty() ||
         !trimmed_variable(system, prefix + "SECRET_ACCESS_KEY").empty();
}

absl::StatusOr<CloudCredentials> environment_keys(const System& system, const std::string& prefix) {
  CloudCredentials keys;
  keys.access_key_id = trimmed_variable(system, prefix + "ACCESS_KEY_ID");
  keys.secret_access_key = trimmed_variable(system, prefix + "SECRET_ACCESS_KEY");
  keys.session_token = trimmed_variable(system, prefix + "SESSION_TOKEN");
  if (keys.access_key_id.empty() || keys.secret_access_key.empty()) {
    return absl::InvalidArgumentError(
        cat(prefix, "ACCESS_KEY_ID and ", prefix, "SECRET_ACCESS_KEY must both be set"));
  }
  return keys;
}

bool is_switched_on(const std::string& value) {
  bool on = false;
  return absl::EqualsIgnoreCase(value, "on") || (absl::SimpleAtob(value, &on) && on);
}

std::string expand_home(const std::string& path, const System& system) {
  std::string home = system.variable("HOME");
  if (home.empty()) home = system.variable("USERPROFILE");
  return (internal::starts_with(path, "~/") || internal::starts_with(path, "~\\")) && !home.empty()
             ? home + path.substr(1)
             : path;
}

bool is_visible_file(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(os::native_path(path), ignored);
}

absl::StatusOr<std::string> read_settings_file(const std::string& path) {
  // A common slip is to give the credentials themselves where their file's name belongs.
  if (path.size() > 400 || path.find_first_of("{\n") != std::string::npos) {
    if (!is_visible_file(path)) {
      return absl::InvalidArgumentError("expected the name of a file, but found a file's content");
    }
  }
  const auto unreadable = [&](int error) {
    return absl::FailedPreconditionError(
        cat("cannot read ", quote(path), ": ", std::generic_category().message(error)));
  };
  std::FILE* const file = os::open_to_read(path);
  if (file == nullptr) return unreadable(errno);
  const absl::Cleanup close_file = [file] { std::fclose(file); };
  std::string bytes;
  char block[4096];
  while (const size_t size = std::fread(block, 1, sizeof block, file)) {
    bytes.append(block, size);
    if (bytes.size() > kLargestSettings) {
      return absl::InvalidArgumentError(
          cat(quote(path), " is larger than the limit of ", kLargestSettings >> 20, " MiB"));
    }
  }
  if (std::ferror(file) != 0) return unreadable(errno);
  absl::StatusOr<std::string> text = internal::decode_text_file(bytes);
  if (!text.ok()) return internal::annotate(text.status(), quote(path));
  return text;
}

absl::StatusOr<std::string> read_token_file(const std::string& path) {
  TFCKPT_ASSIGN_OR_RETURN(std::string token, read_settings_file(path));
  absl::StripAsciiWhitespace(&token);
  // Whoever renews the token may be in the middle of writing it.
  if (token.empty()) return absl::UnavailableError(cat(quote(path), " holds no token"));
  return token;
}

absl::StatusOr<Settings> parse_json_settings(std::string_view text, std::string_view what) {
  // The parser's own error is not asked for, because it quotes the text.
  const nlohmann::json object = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) return absl::InvalidArgumentError(cat(what, " is not a JSON object"));
  Settings settings;
  for (const auto& item : object.items()) {
    if (item.value().is_string()) settings[item.key()] = item.value().get<std::string>();
    if (item.value().is_number()) settings[item.key()] = item.value().dump();
  }
  return settings;
}

}  // namespace tfckpt::cloud
