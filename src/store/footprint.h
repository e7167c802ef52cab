// What checkpoints take on a disk, where hard links let several share a file.

#ifndef TFCKPT_STORE_FOOTPRINT_H_
#define TFCKPT_STORE_FOOTPRINT_H_

#include <cstdint>
#include <map>
#include <utility>

#include "tfckpt/file_system.h"

namespace tfckpt::internal {

// Adds up files, each only once however many names it has.
class Footprint {
 public:
  // Notes one name of a file. Gives its size if it is the first, and otherwise 0.
  uint64_t add(const FileInfo& file);

  // The space that removing the noted names frees, while those in `staying` and any others remain.
  uint64_t freed_beside(const Footprint& staying) const;

 private:
  struct File {
    uint64_t size = 0;
    uint64_t links = 0;
    uint64_t names_noted = 0;
  };
  // By device and inode.
  std::map<std::pair<uint64_t, uint64_t>, File> files_;
  // The size of those that have no inode to tell them by.
  uint64_t unshared_ = 0;
};

}  // namespace tfckpt::internal

#endif  // TFCKPT_STORE_FOOTPRINT_H_
