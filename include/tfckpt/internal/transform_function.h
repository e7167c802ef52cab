// The type behind Transform. Not part of the API.

#ifndef TFCKPT_INTERNAL_TRANSFORM_FUNCTION_H_
#define TFCKPT_INTERNAL_TRANSFORM_FUNCTION_H_

#include <functional>
#include <type_traits>
#include <utility>

#include "tfckpt/export.h"

namespace tfckpt::internal {

struct BuiltInTransform;

#if TFCKPT_INTERNAL_LIBCXX
// A restore knows the built-in transforms by target(). In libc++ that call crashes on a function
// that was made without RTTI, as a user's may be, so this passes it on only for the library's own.
template <typename Signature>
class TransformFunction : public std::function<Signature> {
  using Base = std::function<Signature>;

 public:
  TransformFunction() = default;
  template <typename F,
            typename = std::enable_if_t<std::conjunction_v<
                std::negation<std::is_same<F, TransformFunction>>, std::is_convertible<F, Base>>>>
  TransformFunction(F function)
      : Base(std::move(function)), is_built_in_(std::is_same_v<F, BuiltInTransform>) {}

  template <typename T>
  const T* target() const {
    return is_built_in_ ? Base::template target<T>() : nullptr;
  }
  void swap(TransformFunction& other) noexcept { std::swap(*this, other); }

 private:
  bool is_built_in_ = false;
};
#else
template <typename Signature>
using TransformFunction = std::function<Signature>;
#endif

}  // namespace tfckpt::internal

#endif  // TFCKPT_INTERNAL_TRANSFORM_FUNCTION_H_
