#include "cli/files/input_file.h"

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cli/figures.h"
#include "cli/files/bytes.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

std::optional<std::string> recognise_start(const std::string& start) {
  const absl::string_view text = absl::StripLeadingAsciiWhitespace(start);
  if (start.empty()) return "it is empty";
  if (absl::StartsWith(text, "version https://git-lfs")) {
    return "it is a Git LFS pointer; fetch its content with `git lfs pull`";
  }
  if (absl::StartsWithIgnoreCase(text, "<!doctype html") ||
      absl::StartsWithIgnoreCase(text, "<html")) {
    return "it is an HTML page; download the file itself, not the page about it";
  }
  if (absl::StartsWith(start, "\x89HDF")) return "it is an HDF5 file; open it with Keras or h5py";
  if (absl::StartsWith(start, "\x93NUMPY")) {
    return "it is a single .npy array; save it with numpy.savez";
  }
  if (absl::StartsWith(start, "GGUF")) return "it is a GGUF file";
  return std::nullopt;
}

}  // namespace

absl::Status InputFile::read(uint64_t offset, absl::Span<uint8_t> out) const {
  for (size_t done = 0; done < out.size();) {
    TFCKPT_ASSIGN_OR_RETURN(const size_t count, file_->read(offset + done, out.subspan(done)));
    if (count == 0) return cut_short(offset, out.size());
    done += count;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> InputFile::read(uint64_t offset, uint64_t length) const {
  if (!holds(offset, length)) return cut_short(offset, length);
  std::string bytes(length, '\0');
  TFCKPT_RETURN_IF_ERROR(read(offset, mutable_bytes_of(bytes)));
  return bytes;
}

absl::Status InputFile::damaged(const std::string& cause) const {
  return absl::DataLossError(absl::StrCat(path_, " is damaged: ", cause));
}

absl::Status InputFile::is_not(const std::string& kind, const std::string& cause) const {
  TFCKPT_ASSIGN_OR_RETURN(const std::string start, read(0, std::min<uint64_t>(size(), 64)));
  return absl::DataLossError(
      absl::StrCat(path_, " is not ", kind, ": ", recognise_start(start).value_or(cause)));
}

absl::Status InputFile::over_limit(const std::string& what, uint64_t bytes, uint64_t limit) const {
  return absl::ResourceExhaustedError(absl::StrCat(path_, ": ", what, " takes ",
                                                   format_count(bytes), " bytes; the limit is ",
                                                   format_count(limit)));
}

absl::Status InputFile::cut_short(uint64_t offset, uint64_t length) const {
  return damaged(absl::StrCat("it has ", size(), " bytes, and ends before the ", length,
                              " at offset ", offset));
}

}  // namespace tfckpt::cli
