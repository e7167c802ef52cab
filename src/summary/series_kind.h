// The kind of curve that a value belongs to.

#ifndef TFCKPT_SUMMARY_SERIES_KIND_H_
#define TFCKPT_SUMMARY_SERIES_KIND_H_

#include <variant>

#include "tfckpt/event_reader.h"
#include "tfckpt/summary.h"

namespace tfckpt::internal {

inline Series::Kind series_kind(const SummaryValue& value) {
  if (std::holds_alternative<double>(value.data)) return Series::Kind::kScalar;
  if (std::holds_alternative<Histogram>(value.data)) return Series::Kind::kHistogram;
  if (std::holds_alternative<Image>(value.data)) return Series::Kind::kImage;
  if (std::holds_alternative<Text>(value.data)) return Series::Kind::kText;
  return Series::Kind::kOther;
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_SUMMARY_SERIES_KIND_H_
