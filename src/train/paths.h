#ifndef TFCKPT_TRAIN_PATHS_H_
#define TFCKPT_TRAIN_PATHS_H_

#include <string>

namespace tfckpt::internal {

inline std::string path_in(const std::string& directory, const std::string& name) {
  return directory.empty() || directory.back() == '/' ? directory + name : directory + '/' + name;
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_TRAIN_PATHS_H_
