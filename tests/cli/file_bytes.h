// Makes the bytes of safetensors and npz files, good or bad.

#ifndef TFCKPT_TESTS_CLI_FILE_BYTES_H_
#define TFCKPT_TESTS_CLI_FILE_BYTES_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "io/output_file.h"
#include "publish/zip_writer.h"
#include "support/simulated_file_system.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::test {

inline std::string little_endian(uint64_t value, size_t size) {
  std::string bytes;
  for (; bytes.size() < size; value >>= 8) bytes += static_cast<char>(value & 0xff);
  return bytes;
}

// The file that `write` makes.
inline absl::StatusOr<std::string> written_bytes(
    const std::function<absl::Status(internal::OutputFile&)>& write) {
  SimulatedFileSystem disk;
  TFCKPT_ASSIGN_OR_RETURN(const auto out, internal::OutputFile::create(disk, "/a", false));
  TFCKPT_RETURN_IF_ERROR(write(*out));
  TFCKPT_RETURN_IF_ERROR(out->commit());
  return disk.get("/a").value_or("");
}

// Takes pairs of a name and a content.
inline absl::StatusOr<std::string> zip_bytes(
    const std::vector<std::pair<std::string, std::string>>& contents, bool deflate = false) {
  std::vector<internal::NewZipMember> members;
  members.reserve(contents.size());
  for (const auto& content : contents) {
    const internal::NextPiece next = [left = content.second](std::string& piece) mutable {
      piece = std::exchange(left, {});
      return absl::OkStatus();
    };
    members.push_back({content.first, [next] { return next; }});
  }
  return written_bytes(
      [&](internal::OutputFile& out) { return internal::write_zip(members, deflate, out); });
}

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_CLI_FILE_BYTES_H_
