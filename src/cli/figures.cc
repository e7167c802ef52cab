#include "cli/figures.h"

#include <array>
#include <cmath>
#include <ctime>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "os/process.h"

namespace tfckpt::cli {

std::string format_bytes(uint64_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1023.5; ++unit) amount /= 1024;
  return absl::StrFormat("%.*f %ciB", amount < 99.95 ? 1 : 0, amount, "KMGTPE"[unit]);
}

std::string format_number(double value) {
  return std::isnan(value) ? "nan" : absl::StrFormat("%.6g", value);
}

std::string format_time(double seconds) {
  constexpr double kYear10000 = 253402300800;
  if (!(seconds >= 0 && seconds < kYear10000)) return format_number(seconds);
  const std::tm local = os::local_time(static_cast<std::time_t>(seconds));
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M:%S", &local)};
}

}  // namespace tfckpt::cli
