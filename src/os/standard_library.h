// What differs between the C++ standard libraries.

#ifndef TFCKPT_OS_STANDARD_LIBRARY_H_
#define TFCKPT_OS_STANDARD_LIBRARY_H_

#include <regex>

namespace tfckpt::os {

// ECMAScript's syntax, for texts of any length. The default matcher of libstdc++ recurses once for
// each character, and a long text would overflow the stack. Those of libc++ and MSVC throw
// std::regex_error when a match takes too long or goes too deep.
#ifdef __GLIBCXX__
inline constexpr auto kRegexForLongTexts =
    std::regex::ECMAScript | std::regex_constants::__polynomial;
#else
inline constexpr auto kRegexForLongTexts = std::regex::ECMAScript;
#endif

// Whether std::discrete_distribution prints the running sums of its probabilities.
#ifdef _LIBCPP_VERSION
inline constexpr bool kDiscreteDistributionPrintsSums = true;
#else
inline constexpr bool kDiscreteDistributionPrintsSums = false;
#endif

}  // namespace tfckpt::os

#endif  // TFCKPT_OS_STANDARD_LIBRARY_H_
