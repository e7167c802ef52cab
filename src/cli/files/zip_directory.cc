#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cli/files/bytes.h"
#include "cli/files/zip_reader.h"
#include "cli/text.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli::zip {
namespace {

constexpr uint64_t kMostDirectoryBytes = 256 << 20;
constexpr uint64_t kBestDeflateRatio = 1032;

struct DirectoryPlace {
  uint64_t count;
  uint64_t size;
  uint64_t offset;
};

absl::StatusOr<DirectoryPlace> read_end64(const InputFile& file, uint64_t offset) {
  TFCKPT_ASSIGN_OR_RETURN(const std::string end, file.read(offset, kEnd64.size));
  if (!kEnd64.starts(end)) return file.damaged("its zip64 end record is missing");
  return DirectoryPlace{little_endian_at(end, 32, 8), little_endian_at(end, 40, 8),
                        little_endian_at(end, 48, 8)};
}

absl::StatusOr<DirectoryPlace> find_directory(const InputFile& file) {
  const uint64_t tail_size =
      std::min<uint64_t>(file.size(), kLocator64.size + kEnd.size + kLongestField);
  TFCKPT_ASSIGN_OR_RETURN(const std::string bytes, file.read(file.size() - tail_size, tail_size));
  const std::string_view tail = bytes;
  const size_t at =
      tail.size() < kEnd.size ? tail.npos : tail.rfind(kEnd.signature, tail.size() - kEnd.size);
  if (at == tail.npos) {
    TFCKPT_ASSIGN_OR_RETURN(const std::string start,
                            file.read(0, std::min<uint64_t>(tail_size, 2)));
    return start == "PK" ? file.damaged(absl::StrCat("it is cut short: its ", file.size(),
                                                     " bytes end with no zip directory"))
                         : file.is_not("an .npz archive", "it is no zip file");
  }
  if (at >= kLocator64.size && kLocator64.starts(tail.substr(at - kLocator64.size))) {
    return read_end64(file, little_endian_at(tail, at - kLocator64.size + 8, 8));
  }
  return DirectoryPlace{little_endian_at(tail, at + 10, 2), little_endian_at(tail, at + 12, 4),
                        little_endian_at(tail, at + 16, 4)};
}

// Replaces the numbers that were too large for their fields.
bool widen_numbers(std::string_view extras, Member& member) {
  std::string_view numbers;
  while (extras.size() >= 4) {
    const std::string_view content = extras.substr(4, little_endian_at(extras, 2, 2));
    if (little_endian_at(extras, 0, 2) == kExtra64Id) numbers = content;
    extras.remove_prefix(4 + content.size());
  }
  for (uint64_t* number : {&member.size, &member.stored_size, &member.header_offset}) {
    if (*number != kSeeExtra) continue;
    if (numbers.size() < 8) return false;
    *number = little_endian_at(numbers, 0, 8);
    numbers.remove_prefix(8);
  }
  return true;
}

// Removes the first entry from `directory`.
absl::StatusOr<Member> take_entry(const InputFile& file, std::string_view& directory) {
  const size_t name_size = little_endian_at(directory, 28, 2);
  const size_t extra_size = little_endian_at(directory, 30, 2);
  const size_t size =
      kDirectoryEntry.size + name_size + extra_size + little_endian_at(directory, 32, 2);
  if (!kDirectoryEntry.starts(directory) || size > directory.size()) {
    return file.damaged("its zip directory is garbled");
  }
  Member member;
  member.name = directory.substr(kDirectoryEntry.size, name_size);
  member.encrypted = (little_endian_at(directory, 8, 2) & 1) != 0;
  member.method = little_endian_at(directory, 10, 2);
  member.crc = little_endian_at(directory, 16, 4);
  member.stored_size = little_endian_at(directory, 20, 4);
  member.size = little_endian_at(directory, 24, 4);
  member.header_offset = little_endian_at(directory, 42, 4);
  if (!widen_numbers(directory.substr(kDirectoryEntry.size + name_size, extra_size), member)) {
    return file.damaged(quote(member.name) + " lacks its zip64 sizes");
  }
  directory.remove_prefix(size);
  return member;
}

// Finds the member's data, all of which must lie before `limit`.
absl::Status locate_data(const InputFile& file, Member& member, uint64_t limit) {
  TFCKPT_ASSIGN_OR_RETURN(const std::string header,
                          file.read(member.header_offset, kLocalHeader.size + member.name.size()));
  if (!kLocalHeader.starts(header) || little_endian_at(header, 26, 2) != member.name.size() ||
      !absl::EndsWith(header, member.name)) {
    return file.damaged(quote(member.name) + " is not where its zip directory says");
  }
  member.data_offset = member.header_offset + header.size() + little_endian_at(header, 28, 2);
  if (member.data_offset > limit || member.stored_size > limit - member.data_offset) {
    return file.damaged(quote(member.name) + " overlaps what follows it");
  }
  const bool impossible =
      member.method == kStored
          ? member.size != member.stored_size && !member.encrypted
          : member.method == kDeflated && member.size / kBestDeflateRatio > member.stored_size;
  if (impossible) {
    return file.damaged(absl::StrCat(quote(member.name), " claims ", member.size,
                                     " bytes but is stored in ", member.stored_size));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Member>> read_directory(const InputFile& file) {
  TFCKPT_ASSIGN_OR_RETURN(const DirectoryPlace place, find_directory(file));
  if (file.holds(place.offset, place.size) && place.size > kMostDirectoryBytes) {
    return file.over_limit("the zip directory", place.size, kMostDirectoryBytes);
  }
  TFCKPT_ASSIGN_OR_RETURN(const std::string bytes, file.read(place.offset, place.size));
  std::vector<Member> members;
  for (std::string_view directory = bytes; !directory.empty();) {
    TFCKPT_ASSIGN_OR_RETURN(members.emplace_back(), take_entry(file, directory));
  }
  if (members.size() != place.count) {
    return file.damaged(absl::StrCat("its zip directory lists ", members.size(),
                                     " members, but should have ", place.count));
  }

  std::sort(members.begin(), members.end(),
            [](const Member& a, const Member& b) { return a.header_offset < b.header_offset; });
  uint64_t limit = place.offset;
  for (auto member = members.rbegin(); member != members.rend(); ++member) {
    TFCKPT_RETURN_IF_ERROR(locate_data(file, *member, limit));
    limit = member->header_offset;
  }
  return members;
}

}  // namespace tfckpt::cli::zip
