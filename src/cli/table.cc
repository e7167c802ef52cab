#include "cli/table.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "cli/text.h"

namespace tfckpt::cli {

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)) {
  std::vector<std::string> titles;
  titles.reserve(columns_.size());
  for (const Column& column : columns_) titles.push_back(column.title);
  add_row(std::move(titles));
}

void Table::add_row(std::vector<std::string> cells) {
  cells.resize(columns_.size());
  for (std::string& cell : cells) cell = printable(cell);
  rows_.push_back(std::move(cells));
}

void Table::print(std::ostream& out) const {
  // A longer cell pushes its own row aside rather than widening all of them.
  constexpr size_t kWidestColumn = 120;
  std::vector<size_t> widths(columns_.size());
  std::vector<bool> used(columns_.size());
  for (size_t row = 0; row < rows_.size(); ++row) {
    for (size_t column = 0; column < columns_.size(); ++column) {
      const size_t width = internal::display_width(rows_[row][column]);
      if (width <= kWidestColumn) widths[column] = std::max(widths[column], width);
      if (row > 0 && width > 0) used[column] = true;
    }
  }
  for (const std::vector<std::string>& cells : rows_) {
    std::string line;
    for (size_t column = 0; column < columns_.size(); ++column) {
      if (!used[column]) continue;
      const std::string& cell = cells[column];
      const std::string pad(
          widths[column] - std::min(widths[column], internal::display_width(cell)), ' ');
      line += (columns_[column].align == kRight ? pad + cell : cell + pad) + "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    if (!line.empty()) out << line << '\n';
  }
}

}  // namespace tfckpt::cli
