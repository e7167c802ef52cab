#include "cli/plot.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "base/utf8.h"
#include "cli/figures.h"

namespace tfckpt::cli {
namespace {

class PlotCanvas {
 public:
  // Counted from the top left.
  struct Dot {
    double x = 0;
    double y = 0;
  };

  PlotCanvas(size_t columns, size_t rows, bool ascii)
      : columns_(columns), rows_(rows), ascii_(ascii), cells_(columns * rows) {}

  // Each argument runs from 0 to 1.
  Dot place(double across, double up) const {
    return {across * static_cast<double>(columns_ * dots_across() - 1),
            (1 - up) * static_cast<double>(rows_ * dots_down() - 1)};
  }

  void line(Dot from, Dot to) {
    const double length = std::max(std::abs(to.x - from.x), std::abs(to.y - from.y));
    const int strides = static_cast<int>(length) + 1;
    for (int i = 0; i <= strides; ++i) {
      const double part = static_cast<double>(i) / strides;
      set(static_cast<size_t>(std::lround(from.x + (to.x - from.x) * part)),
          static_cast<size_t>(std::lround(from.y + (to.y - from.y) * part)));
    }
  }

  std::string row(size_t index) const {
    constexpr uint32_t kBlankBraille = 0x2800;
    std::string text;
    for (size_t column = 0; column < columns_; ++column) {
      const uint8_t dots = cells_[index * columns_ + column];
      if (dots == 0 || ascii_) {
        text += dots == 0 ? ' ' : '*';
      } else {
        internal::append_utf8(kBlankBraille + dots, text);
      }
    }
    return text.erase(text.find_last_not_of(' ') + 1);
  }

 private:
  size_t dots_across() const { return ascii_ ? 1 : 2; }
  size_t dots_down() const { return ascii_ ? 1 : 4; }

  void set(size_t x, size_t y) {
    constexpr uint8_t kBrailleDots[4][2] = {{1, 8}, {2, 16}, {4, 32}, {64, 128}};
    cells_[y / dots_down() * columns_ + x / dots_across()] |= kBrailleDots[y % 4][x % 2];
  }

  size_t columns_;
  size_t rows_;
  bool ascii_;
  std::vector<uint8_t> cells_;
};

// Where `value` lies between the two, from 0 to 1. Halving first avoids overflow.
double plot_fraction(double value, double low, double high) {
  const double range = high / 2 - low / 2;
  return range > 0 ? (value / 2 - low / 2) / range : 0.5;
}

void draw_plot(const std::vector<Series::Point>& points, const std::vector<double>& heights,
               double low, double high, const PlotOptions& options, std::ostream& out) {
  const size_t rows = low < high ? std::max<size_t>(options.rows, 2) : 1;
  std::vector<std::string> labels(rows);
  const auto label = [&](size_t row, double height) {
    labels[row] = format_number(options.log_scale ? std::pow(10, height) : height);
  };
  if (rows % 2 == 1) label(rows / 2, low / 2 + high / 2);
  label(0, high);
  label(rows - 1, low);
  size_t margin = 0;
  for (const std::string& text : labels) margin = std::max(margin, text.size());

  constexpr size_t kFewestColumns = 8;
  const size_t columns = std::max(options.columns, margin + 2 + kFewestColumns) - margin - 2;
  PlotCanvas canvas(columns, rows, options.ascii);
  // Unsigned, since two steps may be further apart than an int64 can say.
  const auto distance = [&](size_t i) {
    return static_cast<double>(static_cast<uint64_t>(points[i].step) -
                               static_cast<uint64_t>(points[0].step));
  };
  const auto dot = [&](size_t i) {
    return canvas.place(distance(i) / std::max(1.0, distance(points.size() - 1)),
                        plot_fraction(heights[i], low, high));
  };
  for (size_t i = 0; i < points.size(); ++i) {
    if (!std::isfinite(heights[i])) continue;
    canvas.line(dot(i > 0 && std::isfinite(heights[i - 1]) ? i - 1 : i), dot(i));
  }

  for (size_t row = 0; row < rows; ++row) {
    out << std::string(margin - labels[row].size(), ' ') << labels[row] << " |" << canvas.row(row)
        << '\n';
  }
  out << std::string(margin + 1, ' ') << '+' << std::string(columns, '-') << '\n';
  std::string axis = std::to_string(points.front().step);
  if (points.size() > 1) {
    const std::string last = std::to_string(points.back().step);
    axis.resize(std::max(columns, axis.size() + 1 + last.size()) - last.size(), ' ');
    axis += last;
  }
  out << std::string(margin + 2, ' ') << axis << '\n';
}

}  // namespace

void plot_curve(const std::vector<Series::Point>& points, const PlotOptions& options,
                std::ostream& out) {
  std::vector<double> heights;
  heights.reserve(points.size());
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  size_t left_out = 0;
  for (const Series::Point& point : points) {
    heights.push_back(options.log_scale ? std::log10(point.value) : point.value);
    if (std::isfinite(heights.back())) {
      low = std::min(low, heights.back());
      high = std::max(high, heights.back());
    } else {
      ++left_out;
    }
  }
  if (left_out < points.size()) draw_plot(points, heights, low, high, options, out);
  if (left_out > 0) {
    out << count_of(left_out, "point") << " left out: not "
        << (options.log_scale ? "positive and finite" : "finite") << '\n';
  }
}

}  // namespace tfckpt::cli
