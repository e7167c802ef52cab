// Early returns for functions that give absl::Status or absl::StatusOr.

#ifndef TFCKPT_STATUS_MACROS_H_
#define TFCKPT_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

// Returns the absl::Status that the expression gives, unless it is OK.
#define TFCKPT_RETURN_IF_ERROR(...)                        \
  do {                                                     \
    ::absl::Status tfckpt_internal_status = (__VA_ARGS__); \
    if (!tfckpt_internal_status.ok()) {                    \
      return tfckpt_internal_status;                       \
    }                                                      \
  } while (false)

// Moves the value of an absl::StatusOr into `target`, which may be a
// declaration, or returns its error. Expands to several statements, so put
// braces around it under an `if` or a loop.
#define TFCKPT_ASSIGN_OR_RETURN(target, ...) \
  TFCKPT_INTERNAL_ASSIGN(TFCKPT_INTERNAL_JOIN(tfckpt_result_, __COUNTER__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations.
#define TFCKPT_INTERNAL_ASSIGN(result, target, ...) \
  auto result = (__VA_ARGS__);                      \
  if (!result.ok()) {                               \
    return std::move(result).status();              \
  }                                                 \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define TFCKPT_INTERNAL_JOIN(a, b) TFCKPT_INTERNAL_PASTE(a, b)
#define TFCKPT_INTERNAL_PASTE(a, b) a##b

#endif  // TFCKPT_STATUS_MACROS_H_
