// Tells what a file that is not a part of a checkpoint really is.

#ifndef TFCKPT_FORMAT_SNIFF_H_
#define TFCKPT_FORMAT_SNIFF_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace tfckpt::internal {

// How much of a file's start the functions below look at.
inline constexpr size_t kSniffBytes = 1024;

// For a file that should have been a table but does not end like one. The result goes
// after "<path> is " and has the remedy: "a Git LFS pointer, not the file that it stands
// for; run `git lfs pull` in its repository". None if the start tells nothing.
std::optional<std::string> describe_foreign_file(std::string_view start);

// The same for a data shard that turned out short or damaged. Any bytes can be tensor
// data, so this knows only signatures that leave no doubt.
std::optional<std::string> describe_foreign_shard(std::string_view start);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_SNIFF_H_
