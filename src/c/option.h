// Stores a C caller's options in the fields of a C++ struct.

#ifndef TFCKPT_C_OPTION_H_
#define TFCKPT_C_OPTION_H_

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "tfckpt/c_api.h"

namespace tfckpt::c {

// One option, which is offered each name that its call takes:
//
//   option.set("max_to_keep", saver.max_to_keep);
//   if (option.is("metadata:")) option.get(saver.metadata[option.key()]);
class Option {
 public:
  // Runs `offer` on each of `options`, which may be null. InvalidArgument for the first that has
  // no name that was offered, or an unfit value.
  static absl::Status read_all(const tfckpt_option* options,
                               absl::FunctionRef<void(Option&)> offer);

  // Whether it has this name. One that ends in a colon is followed by a key().
  bool is(std::string_view name);
  std::string key() const { return std::string(key_); }

  // Runs `offer` with `scope` put before each name.
  void within(std::string_view scope, absl::FunctionRef<void()> offer);

  template <typename T>
  void set(std::string_view name, T& field) {
    if (is(name)) get(field);
  }

  // Each stores the value, or else refuses it. A list grows by one element.
  void get(std::string& field);
  void get(std::vector<std::string>& field) { get(field.emplace_back()); }
  void get(double& field);
  template <typename T, typename = std::enable_if_t<std::is_integral_v<T>>>
  void get(T& field) {
    field = static_cast<T>(whole_number(static_cast<uint64_t>(std::numeric_limits<T>::max())));
  }

  // The place of its text among `words`.
  int choice(std::initializer_list<const char*> words);

  // The option needs what `wanted` describes.
  void refuse(std::string_view wanted);

 private:
  explicit Option(const tfckpt_option& given) : given_(given) {}
  // From 0 to `most`.
  uint64_t whole_number(uint64_t most);

  const tfckpt_option& given_;
  std::string_view scope_;
  std::string_view key_;
  bool known_ = false;
  absl::Status status_;
  // Collects the names that are offered, for the message about an unknown one.
  std::vector<std::string>* offered_ = nullptr;
};

}  // namespace tfckpt::c

#endif  // TFCKPT_C_OPTION_H_
