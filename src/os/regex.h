// What differs between the standard libraries' regular expressions.

#ifndef TFCKPT_OS_REGEX_H_
#define TFCKPT_OS_REGEX_H_

#include <regex>

namespace tfckpt::os {

// ECMAScript's syntax, for texts of any length. The default matcher of libstdc++ recurses once for
// each character, and a long text would overflow the stack.
#ifdef __GLIBCXX__
inline constexpr auto kRegexForLongTexts =
    std::regex::ECMAScript | std::regex_constants::__polynomial;
#else
inline constexpr auto kRegexForLongTexts = std::regex::ECMAScript;
#endif

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_REGEX_H_
