// A value that is large and mostly absent.

#ifndef TFCKPT_BASE_HEAP_OPTIONAL_H_
#define TFCKPT_BASE_HEAP_OPTIONAL_H_

#include <memory>
#include <optional>
#include <utility>

namespace tfckpt::internal {

// As std::optional, but it takes only a pointer's room while it is empty.
template <typename T>
class HeapOptional {
 public:
  HeapOptional() = default;
  HeapOptional(const std::optional<T>& value)  // NOLINT(*-explicit-*)
      : value_(value ? std::make_unique<T>(*value) : nullptr) {}
  HeapOptional(const HeapOptional& other) : value_(other ? std::make_unique<T>(*other) : nullptr) {}
  HeapOptional(HeapOptional&&) noexcept = default;
  HeapOptional& operator=(HeapOptional other) noexcept {
    value_ = std::move(other.value_);
    return *this;
  }
  ~HeapOptional() = default;

  void emplace(T value = T()) { value_ = std::make_unique<T>(std::move(value)); }

  bool has_value() const { return value_ != nullptr; }
  explicit operator bool() const { return has_value(); }
  // Null if it is empty.
  const T* get() const { return value_.get(); }
  const T& operator*() const { return *value_; }
  const T* operator->() const { return value_.get(); }
  T* operator->() { return value_.get(); }

  friend bool operator==(const HeapOptional& a, const HeapOptional& b) {
    return a && b ? *a == *b : !a && !b;
  }

 private:
  std::unique_ptr<T> value_;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_BASE_HEAP_OPTIONAL_H_
