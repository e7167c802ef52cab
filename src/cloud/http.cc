#include "cloud/http.h"

#include <curl/curl.h>

#include <cstddef>
#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "base/format_text.h"
#include "base/text.h"

namespace tfckpt::cloud {

std::string url_encode(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (absl::ascii_isalnum(byte) || c == '-' || c == '.' || c == '_' || c == '~') {
      encoded += c;
    } else {
      encoded += internal::format_text("%%%02X", byte);
    }
  }
  return encoded;
}

std::string url_encode_path(std::string_view path) {
  return absl::StrReplaceAll(url_encode(path), {{"%2F", "/"}});
}

std::string url_decode(std::string_view text) {
  const auto is_hex = [&](size_t at) {
    return at < text.size() && absl::ascii_isxdigit(static_cast<unsigned char>(text[at]));
  };
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '%' && is_hex(at + 1) && is_hex(at + 2)) {
      decoded += absl::HexStringToBytes(internal::to_absl(text.substr(at + 1, 2)));
      at += 2;
    } else {
      decoded += text[at] == '+' ? ' ' : text[at];
    }
  }
  return decoded;
}

std::string format_http_date(double time) {
  constexpr std::string_view kWeekdays = "MonTueWedThuFriSatSun";
  constexpr std::string_view kMonths = "JanFebMarAprMayJunJulAugSepOctNovDec";
  // The weekday and the month must be English, whatever the program's locale is.
  const absl::Time moment = absl::FromUnixSeconds(static_cast<int64_t>(time));
  const absl::CivilSecond civil = absl::ToCivilSecond(moment, absl::UTCTimeZone());
  const auto weekday = static_cast<size_t>(absl::GetWeekday(civil));
  return internal::cat(kWeekdays.substr(3 * weekday, 3),
                       absl::FormatTime(", %d ", moment, absl::UTCTimeZone()),
                       kMonths.substr(3 * static_cast<size_t>(civil.month() - 1), 3),
                       absl::FormatTime(" %Y %H:%M:%S GMT", moment, absl::UTCTimeZone()));
}

std::optional<double> parse_http_date(const std::string& text) {
  const std::time_t time = curl_getdate(text.c_str(), nullptr);
  if (time < 0) return std::nullopt;
  return static_cast<double>(time);
}

}  // namespace tfckpt::cloud
