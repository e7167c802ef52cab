// What a training directory holds, as seen through the public API.

#ifndef TFCKPT_TESTS_FAULTS_SURVEY_H_
#define TFCKPT_TESTS_FAULTS_SURVEY_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tfckpt/file_system.h"

namespace tfckpt::test {

// The checkpoints in order of step, each read in full: "[1] 2p 3'=0.5 4! 5*".
//
// Each is its version (see trainer.h), or its step and "!" if it is damaged. Then come "p"
// if it is pinned, "=" and each metric, and "*" if it is the latest. Brackets mean that
// the state file does not list it.
absl::StatusOr<std::string> survey(const std::shared_ptr<FileSystem>& fs,
                                   const std::string& directory);

// Those of a directory's `files` that belong to no checkpoint and are no state file,
// ledger or lock: temporary files, and data without its index.
std::vector<std::string> stray_files(const std::vector<std::string>& files);

// Those of `files` that are under a temporary name.
std::vector<std::string> temporary_files(const std::vector<std::string>& files);

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_FAULTS_SURVEY_H_
