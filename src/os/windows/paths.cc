// Windows spells a root in many ways, with either slash:
//
//   C:\          a drive               \\server\share\        a share
//   C:           its working folder    \\?\C:\                these two again, in the long form
//   \            the working drive     \\?\UNC\server\share\  (or with "." for "?")

#include "os/paths.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "os/file_rules.h"
#include "os/windows/files.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::os {
namespace {

constexpr std::wstring_view kLongStart = LR"(\\?\)";
constexpr std::wstring_view kLongShareStart = LR"(\\?\UNC\)";

bool has_slash_at(std::string_view path, size_t at) {
  return at < path.size() && (path[at] == '/' || path[at] == '\\');
}

bool is_device_name(absl::string_view name) {
  const std::string stem =
      absl::AsciiStrToUpper(absl::StripTrailingAsciiWhitespace(name.substr(0, name.find('.'))));
  const bool is_port = stem.size() == 4 && stem[3] >= '1' && stem[3] <= '9' &&
                       (absl::StartsWith(stem, "COM") || absl::StartsWith(stem, "LPT"));
  return is_port || stem == "CON" || stem == "PRN" || stem == "AUX" || stem == "NUL" ||
         stem == "CONIN$" || stem == "CONOUT$";
}

// Why Windows cannot hold this name, or null. Many such names would not fail, but lead elsewhere: a
// colon into a hidden stream of another file, and "run." to "run".
const char* fault_of_name(absl::string_view name) {
  if (name == "." || name == "..") return nullptr;
  if (name.find_first_of("<>:\"|?*") != absl::string_view::npos ||
      std::any_of(name.begin(), name.end(), [](char c) { return static_cast<uint8_t>(c) < 32; })) {
    return "a name may have no control character, and none of < > : \" | ? *";
  }
  if (name.back() == '.' || name.back() == ' ') return "a name may not end in a dot or a space";
  return is_device_name(name) ? "that name is kept for a device" : nullptr;
}

absl::Status check_names(std::string_view path, NameUse use) {
  const std::string names(path.substr(root_length(path)));
  for (const absl::string_view name :
       absl::StrSplit(names, absl::ByAnyChar("/\\"), absl::SkipEmpty())) {
    const char* const fault = fault_of_name(name);
    if (fault == nullptr) continue;
    return {
        use == NameUse::kMake ? absl::StatusCode::kInvalidArgument : absl::StatusCode::kNotFound,
        absl::StrCat("the path ", std::string(path), " has \"", absl::Utf8SafeCHexEscape(name),
                     "\" in it, but on Windows ", fault)};
  }
  return absl::OkStatus();
}

}  // namespace

std::string_view path_separators() { return "/\\"; }

size_t root_length(std::string_view path) {
  if (path.size() >= 2 && path[1] == ':' && absl::ascii_isalpha(static_cast<uint8_t>(path[0]))) {
    return has_slash_at(path, 2) ? 3 : 2;
  }
  if (!has_slash_at(path, 0)) return 0;
  if (!has_slash_at(path, 1) || has_slash_at(path, 2)) return 1;
  const bool is_long_share = has_slash_at(path, 3) && has_slash_at(path, 7) &&
                             (path[2] == '?' || path[2] == '.') &&
                             absl::EqualsIgnoreCase({&path[4], 3}, "UNC");
  // A server and its share, or "?" and a volume.
  size_t end = is_long_share ? 8 : 2;
  for (int part = 0; part < 2; ++part) {
    end = std::min(path.find_first_of(path_separators(), end), path.size() - 1) + 1;
  }
  return end;
}

std::string scratch_directory() {
  return to_utf8(text_from([](wchar_t* out, DWORD size) { return GetTempPathW(size, out); }));
}

absl::StatusOr<std::wstring> system_path(std::string_view path, NameUse use) {
  TFCKPT_RETURN_IF_ERROR(check_path(path));
  if (path.empty()) return absl::NotFoundError("the path is empty");
  std::optional<std::wstring> wide = to_wide(path);
  if (!wide) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the path \"", absl::CHexEscape(std::string(path)),
        "\" is not UTF-8 (main() gets its arguments in a local code page, unless the program's "
        "manifest sets activeCodePage to UTF-8)"));
  }
  TFCKPT_RETURN_IF_ERROR(check_names(path, use));
  // The long form is taken literally, so slashes, "." and ".." must be resolved first.
  std::replace(wide->begin(), wide->end(), L'/', L'\\');
  std::wstring full = text_from([&](wchar_t* out, DWORD size) {
    return GetFullPathNameW(wide->c_str(), size, out, nullptr);
  });
  if (full.size() < 3) return os_error(ERROR_BAD_PATHNAME, "follow the path", path);

  const std::string text = to_utf8(full);
  if (root_length(text) == text.size()) {
    if (full.back() != L'\\') full += L'\\';  // Without it, this would be the volume itself.
  } else if (full.back() == L'\\') {
    full.pop_back();
  }
  if (full[0] != L'\\') return full.insert(0, kLongStart);
  const bool is_long = (full[2] == L'?' || full[2] == L'.') && full[3] == L'\\';
  return is_long ? full.replace(0, 4, kLongStart) : full.replace(0, 2, kLongShareStart);
}

std::string plain_path(std::wstring_view system) {
  std::string path = to_utf8(system);
  std::replace(path.begin(), path.end(), '\\', '/');
  if (absl::StartsWithIgnoreCase(path, "//?/UNC/")) return path.replace(0, 8, "//");
  // A volume that has no drive letter has only the long form.
  return path.size() > 5 && path[5] == ':' ? path.substr(kLongStart.size()) : path;
}

}  // namespace tfckpt::os
