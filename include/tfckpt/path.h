// What the library takes as a path.

#ifndef TFCKPT_PATH_H_
#define TFCKPT_PATH_H_

#include <string_view>
#include <type_traits>
#include <utility>

namespace tfckpt {

namespace internal {
template <typename T>
using IfText = std::enable_if_t<std::is_convertible_v<const T&, std::string_view>, int>;
}  // namespace internal

// A parameter type that borrows a path for one call: from a literal, a std::string, a
// std::string_view or a std::filesystem::path.
class PathView : public std::string_view {
 public:
  template <typename Text, internal::IfText<Text> = 0>
  PathView(const Text& text) : std::string_view(text) {}  // NOLINT(*-explicit-*)
  template <typename Path, typename = decltype(std::declval<const Path&>().native())>
  PathView(const Path& path) : std::string_view(path.native()) {}  // NOLINT(*-explicit-*)
};

}  // namespace tfckpt

#endif  // TFCKPT_PATH_H_
