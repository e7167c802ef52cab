// Text in aligned columns.

#ifndef TFCKPT_CLI_TABLE_H_
#define TFCKPT_CLI_TABLE_H_

#include <ostream>
#include <string>
#include <vector>

namespace tfckpt::cli {

class Table {
 public:
  enum Align { kLeft, kRight };
  struct Column {
    std::string title;
    Align align = kLeft;
  };

  explicit Table(std::vector<Column> columns);

  // The cells may hold any bytes; they are made printable. Those that are left
  // out at the end of a row are empty.
  void add_row(std::vector<std::string> cells);

  // Leaves out a column that is empty in every row, and the header if it has no titles.
  void print(std::ostream& out) const;

 private:
  std::vector<Column> columns_;
  // The header first.
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_TABLE_H_
