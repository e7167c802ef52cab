// Tells the order of checkpoints from the numbers in their names.
//
// Names that differ only in their numbers form a series: "ckpt_9" and "ckpt_12", or Keras's
// "weights.02-0.35.ckpt" and "weights.11-0.28.ckpt". What counts are the whole numbers that vary
// within a series. A measurement never counts: any decimal, or the number in "acc85" or "loss=12".

#ifndef TFCKPT_LOCATE_NAME_ORDER_H_
#define TFCKPT_LOCATE_NAME_ORDER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "base/hash_table.h"

namespace tfckpt::internal {

// The greater key is the later checkpoint. Nothing tells equal keys apart.
using OrderKey = absl::InlinedVector<int64_t, 2>;

// A key for each of `names`. Of several numbers, one labelled as an epoch weighs most, then a step
// or iteration, then one that stands free, then one joined to a word as in "resnet50"; and within
// each kind, the leftmost. A name that is alone in its series has only the step of "name-300".
HashMap<std::string, OrderKey> order_keys(const std::vector<std::string>& names);

// `name` with its numbers blanked out, which is the same for all of a series.
std::string series_of(std::string_view name);

// Whether the name `other` belongs to the same model as `name`. If that ends in a step, only the
// step may differ, so that "resnet50-300" and "resnet101-300" are two models.
bool is_same_model(std::string_view other, std::string_view name);

}  // namespace tfckpt::internal

#endif  // TFCKPT_LOCATE_NAME_ORDER_H_
