// The text functions of base/ that nearly every command calls.

#ifndef TFCKPT_CLI_TEXT_H_
#define TFCKPT_CLI_TEXT_H_

#include "base/text.h"
#include "base/utf8.h"

namespace tfckpt::cli {

using internal::annotate;
using internal::printable;
using internal::quote;
using internal::quote_list;

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_TEXT_H_
