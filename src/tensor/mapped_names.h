// What a Mapping says of one variable, or of one published tensor.

#ifndef TFCKPT_TENSOR_MAPPED_NAMES_H_
#define TFCKPT_TENSOR_MAPPED_NAMES_H_

#include <optional>
#include <string>
#include <string_view>

#include "tfckpt/mapping.h"

namespace tfckpt::internal {

inline bool changes_names(const Mapping& mapping) {
  return !mapping.scope.empty() || !mapping.rename.empty() || mapping.dots;
}

// A variable's name less the mapping's scope; none if it is not in that scope.
std::optional<std::string_view> name_in_scope(const Mapping& mapping, std::string_view name);

// A variable's published name; none if it is not in the mapping's scope.
std::optional<std::string> published_name(const Mapping& mapping, std::string_view name);

// Whether a published tensor is to be ignored.
bool ignores_published(const Mapping& mapping, std::string_view name);

// Whether one of the mapping's patterns matches a variable, by any of its three names.
bool matches_variable(const Mapping& mapping, std::string_view pattern, std::string_view name);

// Whether the variable is outside the scope, or is to be ignored.
bool leaves_alone(const Mapping& mapping, std::string_view name);

// The rule that applies to the variable, or null.
const Mapping::Transpose* transpose_for(const Mapping& mapping, std::string_view name);

}  // namespace tfckpt::internal

#endif  // TFCKPT_TENSOR_MAPPED_NAMES_H_
