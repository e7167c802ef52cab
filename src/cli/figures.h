// Numbers, sizes and times as a person reads them.

#ifndef TFCKPT_CLI_FIGURES_H_
#define TFCKPT_CLI_FIGURES_H_

#include <cstdint>
#include <string>

#include "base/format_count.h"

namespace tfckpt::cli {

using internal::count_of;
using internal::format_count;

// "312 B", "1.5 KiB", "475 MiB".
std::string format_bytes(uint64_t bytes);
// Six significant digits: "0.123457", "1e-07", "nan".
std::string format_number(double value);
// Unix seconds as local time: "2024-05-17 14:03:59".
std::string format_time(double seconds);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_FIGURES_H_
