#include "store/footprint.h"

namespace tfckpt::internal {

uint64_t Footprint::add(const FileInfo& file) {
  if (file.inode == 0) {
    unshared_ += file.size;
    return file.size;
  }
  File& noted =
      files_.try_emplace({file.device, file.inode}, File{file.size, file.links}).first->second;
  return ++noted.names_noted == 1 ? file.size : 0;
}

uint64_t Footprint::freed_beside(const Footprint& staying) const {
  uint64_t freed = unshared_;
  for (const auto& [identity, file] : files_) {
    if (file.names_noted >= file.links && staying.files_.count(identity) == 0) freed += file.size;
  }
  return freed;
}

}  // namespace tfckpt::internal
