// The file that --rename-file takes.
//
// It is a JSON object from old names to new, or has an old and a new name on each line, with
// `->`, a tab, `,`, `;`, `=` or spaces between them. Fields may be in double quotes, as in CSV.
// A header such as "new,old,remark" fixes the separator and says which columns hold the names.
// Empty rows and # comments are skipped. base/text_file.h says how the text is encoded.

#ifndef TFCKPT_CLI_REWRITE_RENAME_FILE_H_
#define TFCKPT_CLI_REWRITE_RENAME_FILE_H_

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "cli/tensor_list.h"

namespace tfckpt::cli {

// Every old name must be a tensor of `source`, so a line is never misread in silence.
absl::StatusOr<std::map<std::string, std::string>> parse_rename_file(std::string_view bytes,
                                                                     const TensorList& source);

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_REWRITE_RENAME_FILE_H_
