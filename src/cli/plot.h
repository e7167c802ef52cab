// A curve drawn with characters.

#ifndef TFCKPT_CLI_PLOT_H_
#define TFCKPT_CLI_PLOT_H_

#include <cstddef>
#include <ostream>
#include <vector>

#include "tfckpt/event_reader.h"

namespace tfckpt::cli {

struct PlotOptions {
  // With the labels.
  size_t columns = 80;
  // Without the step axis.
  size_t rows = 15;
  bool log_scale = false;
  // Asterisks in place of Braille dots, of which a character has eight.
  bool ascii = false;
};

// Draws a line through `points`, whose steps increase. It breaks at a value that
// has no place on the axis, and a note below counts those.
void plot_curve(const std::vector<Series::Point>& points, const PlotOptions& options,
                std::ostream& out);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_PLOT_H_
