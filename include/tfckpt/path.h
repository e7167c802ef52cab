// What the library takes as a path.

#ifndef TFCKPT_PATH_H_
#define TFCKPT_PATH_H_

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace tfckpt {

namespace internal {
template <typename T>
using IfText = std::enable_if_t<std::is_convertible_v<const T&, std::string_view>, int>;
template <typename Path, typename Character>
using IfPathOf =
    std::enable_if_t<std::is_convertible_v<decltype(std::declval<const Path&>().native()),
                                           std::basic_string_view<Character>>,
                     int>;
}  // namespace internal

// A parameter type that borrows a path for one call: from a literal, a std::string, a
// std::string_view or a std::filesystem::path. On Windows the first three must be UTF-8.
class PathView : public std::string_view {
 public:
  template <typename Text, internal::IfText<Text> = 0>
  PathView(const Text& text) : std::string_view(text) {}  // NOLINT(*-explicit-*)
  template <typename Path, internal::IfPathOf<Path, char> = 0>
  PathView(const Path& path) : std::string_view(path.native()) {}  // NOLINT(*-explicit-*)
  // Windows' paths are wide, so this borrows a copy in UTF-8, which lasts until the call is over.
  template <typename Path, internal::IfPathOf<Path, wchar_t> = 0>
  PathView(const Path& path, std::string&& copy = {}) {  // NOLINT(*-explicit-*)
    const auto utf8 = path.u8string();
    std::string_view::operator=(copy.assign(utf8.begin(), utf8.end()));
  }
};

}  // namespace tfckpt

#endif  // TFCKPT_PATH_H_
