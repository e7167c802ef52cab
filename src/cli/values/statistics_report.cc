#include "cli/values/statistics_report.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "absl/strings/str_format.h"
#include "cli/figures.h"
#include "cli/table.h"
#include "tensor/numbers.h"

namespace tfckpt::cli {
namespace {

// In full where a double holds it exactly.
std::string whole_number(double value) {
  return std::abs(value) < 0x1p53 ? absl::StrFormat("%.0f", value) : format_number(value);
}

// Any count above zero shows.
std::string histogram_bar(uint64_t count, uint64_t largest, size_t width) {
  constexpr std::array<const char*, 8> kEighths = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const auto eighths = static_cast<size_t>(std::ceil(
      static_cast<double>(count) / static_cast<double>(largest) * static_cast<double>(8 * width)));
  std::string bar;
  for (size_t i = 0; i < eighths / 8; ++i) bar += "█";
  return bar + kEighths[eighths % 8];
}

}  // namespace

void print_statistics(const Statistics& statistics, DType dtype, std::ostream& out) {
  if (internal::is_complex(dtype)) out << "Of the magnitudes:\n";
  const auto extreme = internal::is_integral(dtype) ? whole_number : format_number;
  const bool any = statistics.finite > 0;
  const bool inexact = internal::is_inexact(dtype);
  Table table({{"MIN"}, {"MAX"}, {"MEAN"}, {"STD"}, {"L2 NORM"}, {"ZEROS"}, {"NAN"}, {"INF"}});
  table.add_row({any ? extreme(statistics.min) : "", any ? extreme(statistics.max) : "",
                 any ? format_number(statistics.mean) : "",
                 any ? format_number(statistics.deviation) : "",
                 any ? format_number(statistics.norm) : "", format_count(statistics.zeros),
                 inexact ? format_count(statistics.nans) : "",
                 inexact ? format_count(statistics.infinities()) : ""});
  table.print(out);
}

void print_histogram(const Histogram& histogram, size_t columns, std::ostream& out) {
  constexpr size_t kLabelColumns = 42;
  const size_t width = std::clamp(columns, kLabelColumns + 10, kLabelColumns + 60) - kLabelColumns;
  const uint64_t largest = *std::max_element(histogram.counts.begin(), histogram.counts.end());
  Table table({{"FROM", Table::kRight}, {"TO", Table::kRight}, {"COUNT", Table::kRight}, {""}});
  for (size_t bin = 0; bin < histogram.counts.size(); ++bin) {
    const double from = histogram.edges[bin];
    const double to = histogram.edges[bin + 1];
    table.add_row({histogram.integral ? whole_number(from) : format_number(from),
                   histogram.integral ? whole_number(to - 1) : format_number(to),
                   format_count(histogram.counts[bin]),
                   histogram_bar(histogram.counts[bin], largest, width)});
  }
  table.print(out);
}

Json statistics_json(const Statistics& statistics) {
  const auto of_finite = [&](double value) { return statistics.finite > 0 ? Json(value) : Json(); };
  return Json::object()
      .set("min", of_finite(statistics.min))
      .set("max", of_finite(statistics.max))
      .set("mean", of_finite(statistics.mean))
      .set("std", of_finite(statistics.deviation))
      .set("l2_norm", of_finite(statistics.norm))
      .set("finite", statistics.finite)
      .set("zeros", statistics.zeros)
      .set("nan", statistics.nans)
      .set("positive_inf", statistics.positive_infinities)
      .set("negative_inf", statistics.negative_infinities);
}

Json histogram_json(const Histogram& histogram) {
  return Json::object()
      .set("edges", Json::array_of(histogram.edges))
      .set("counts", Json::array_of(histogram.counts));
}

}  // namespace tfckpt::cli
