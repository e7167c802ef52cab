// What every function of the C API does at its edges: checks, errors and lists.

#ifndef TFCKPT_C_CALLS_H_
#define TFCKPT_C_CALLS_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/c_api.h"
#include "tfckpt/shape.h"

// Begins the definition of a function of c_api.h.
#define TFCKPT_C_API extern "C" TFCKPT_API

namespace tfckpt::c {

// An argument that may not be null, with its name in c_api.h.
struct Required {
  const char* name;
  const void* pointer;
};

// Gives what `body` does. An argument that is null, or an exception, becomes an error.
absl::Status attempt(std::initializer_list<Required> arguments,
                     absl::FunctionRef<absl::Status()> body) noexcept;

// The code of `status`. An error becomes this thread's last.
int code_of(const absl::Status& status) noexcept;

inline int call(std::initializer_list<Required> arguments,
                absl::FunctionRef<absl::Status()> body) noexcept {
  return code_of(attempt(arguments, body));
}

// Sets a result to null before anything can fail, and gives its place back.
template <typename T>
T** cleared(T** result) {
  if (result != nullptr) *result = nullptr;
  return result;
}

// `name` is that of the argument `sizes`.
absl::StatusOr<Shape> shape_from(const char* name, const int64_t* sizes, size_t rank);

// Makes a list for the caller to free.
absl::Status give_strings(std::vector<std::string> strings, tfckpt_strings** result);

// Builds a list of pairs.
class Pairs {
 public:
  void add(std::string name, std::string value);
  void add_each(const std::string& name, const std::vector<std::string>& values);
  // With all the digits that tell it from its neighbours.
  void add_real(std::string name, double value);
  absl::Status give(tfckpt_strings** result) { return give_strings(std::move(items_), result); }

 private:
  std::vector<std::string> items_;
};

}  // namespace tfckpt::c

#endif  // TFCKPT_C_CALLS_H_
