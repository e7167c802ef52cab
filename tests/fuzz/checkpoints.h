// What the targets for checkpoint files share.

#ifndef TFCKPT_TESTS_FUZZ_CHECKPOINTS_H_
#define TFCKPT_TESTS_FUZZ_CHECKPOINTS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "support/simulated_file_system.h"

namespace tfckpt::fuzz {

// Writes `value` over four bytes, little-endian.
void put_word(std::string& bytes, size_t offset, uint32_t value);

// Gives every block of a table that can be found its right checksum.
std::string repair_table(std::string_view table);

// Opens the checkpoint and reads each tensor in every way, which must agree. Returns whether
// all could be read.
bool read_in_every_way(const std::shared_ptr<FileSystem>& fs, const std::string& prefix);

// A directory "/run" in which a Saver has left "m-1" (pinned), "m-3" and "m-4".
std::shared_ptr<test::SimulatedFileSystem> sample_run();

// Lists, resumes and saves step 9 there. Whatever the state file and the ledger say, "m-4"
// and another run's "n-1" must come to no harm before that, nor "n-1" by it.
void resume_and_save(const std::shared_ptr<test::SimulatedFileSystem>& fs);

}  // namespace tfckpt::fuzz

#endif  // TFCKPT_TESTS_FUZZ_CHECKPOINTS_H_
