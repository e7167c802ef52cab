// Statistics and histograms as text and as JSON.

#ifndef TFCKPT_CLI_VALUES_STATISTICS_REPORT_H_
#define TFCKPT_CLI_VALUES_STATISTICS_REPORT_H_

#include <cstddef>
#include <ostream>

#include "cli/json.h"
#include "cli/values/statistics.h"
#include "tfckpt/dtype.h"

namespace tfckpt::cli {

void print_statistics(const Statistics& statistics, DType dtype, std::ostream& out);
// A bar for each bin, within `columns`.
void print_histogram(const Histogram& histogram, size_t columns, std::ostream& out);

Json statistics_json(const Statistics& statistics);
Json histogram_json(const Histogram& histogram);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_VALUES_STATISTICS_REPORT_H_
