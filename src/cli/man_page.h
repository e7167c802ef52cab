// The manual page, which says what all the --help texts say.

#ifndef TFCKPT_CLI_MAN_PAGE_H_
#define TFCKPT_CLI_MAN_PAGE_H_

#include <string>
#include <vector>

#include "cli/usage.h"

namespace tfckpt::cli {

// In roff, with the macros of man(7).
std::string man_page(const std::vector<Usage>& commands);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_MAN_PAGE_H_
