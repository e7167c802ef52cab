#include "locate/run_directory.h"

#include "base/text.h"
#include "checkpoint/file_names.h"
#include "io/files.h"

namespace tfckpt::internal {
namespace {

constexpr std::string_view kHiddenStart = ".tfckpt-";

}  // namespace

absl::StatusOr<RunDirectory> RunDirectory::at(const std::shared_ptr<FileSystem>& file_system,
                                              std::string_view directory,
                                              std::string_view latest_filename) {
  if (latest_filename.empty() || latest_filename == "." || latest_filename == ".." ||
      has_separator(latest_filename) || latest_filename.find('\0') != std::string_view::npos ||
      parse_checkpoint_file(latest_filename)) {
    return absl::InvalidArgumentError(
        cat("latest_filename is ", quote(latest_filename),
            "; it must be a file name with no directory part, unlike that of a checkpoint's file"));
  }
  return RunDirectory{file_system_for(directory, file_system), or_current(directory),
                      std::string(latest_filename)};
}

std::string RunDirectory::hidden_path(std::string_view owner, std::string_view ending) const {
  return path_of(cat(kHiddenStart, owner, ending));
}

std::string_view state_file_of_ledger(std::string_view name) {
  constexpr std::string_view kEnding = ".ledger";
  if (!starts_with(name, kHiddenStart) || !ends_with(name, kEnding)) return {};
  return name.substr(kHiddenStart.size(), name.size() - kHiddenStart.size() - kEnding.size());
}

bool has_stem(std::string_view name, std::string_view stem) {
  return starts_with(name, stem) && split_number(name).stem == stem;
}

}  // namespace tfckpt::internal
