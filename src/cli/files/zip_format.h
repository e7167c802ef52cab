// The records of a zip archive, which is
//
//   (local header, name, extra, data) for each member
//   the directory: (entry, name, extra, comment) for each member
//   zip64 end record, zip64 locator      (only where a number needs them)
//   end record, comment
//
// A 32-bit size or offset of all ones stands for a 64-bit one, kept in the extra field with
// id 1. The directory is authoritative, since a local header may be written before the sizes
// are known.

#ifndef TFCKPT_CLI_FILES_ZIP_FORMAT_H_
#define TFCKPT_CLI_FILES_ZIP_FORMAT_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace tfckpt::cli::zip {

struct Record {
  std::string_view signature;
  // Of the fixed part, with the signature.
  size_t size;

  bool starts(std::string_view bytes) const {
    return bytes.size() >= size && bytes.substr(0, signature.size()) == signature;
  }
};

inline constexpr Record kLocalHeader = {"PK\3\4", 30};
inline constexpr Record kDirectoryEntry = {"PK\1\2", 46};
inline constexpr Record kEnd64 = {"PK\6\6", 56};
inline constexpr Record kLocator64 = {"PK\6\7", 20};
inline constexpr Record kEnd = {"PK\5\6", 22};

inline constexpr uint64_t kSeeExtra = 0xffffffff;
inline constexpr uint64_t kExtra64Id = 1;
inline constexpr size_t kLongestField = 0xffff;

inline constexpr uint64_t kStored = 0;
inline constexpr uint64_t kDeflated = 8;

struct Member {
  std::string name;
  uint64_t method = kStored;
  bool encrypted = false;
  uint64_t crc = 0;
  uint64_t size = 0;
  uint64_t stored_size = 0;
  uint64_t header_offset = 0;
  uint64_t data_offset = 0;
};

}  // namespace tfckpt::cli::zip

#endif  // TFCKPT_CLI_FILES_ZIP_FORMAT_H_
