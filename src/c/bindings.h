// The handle of a set of variables.

#ifndef TFCKPT_C_BINDINGS_H_
#define TFCKPT_C_BINDINGS_H_

#include <cstdint>
#include <map>
#include <memory>

#include "c/sources.h"
#include "os/mutex.h"
#include "tfckpt/c_api.h"
#include "tfckpt/variables.h"

struct tfckpt_variables {
  tfckpt::Variables variables;
  // Where the next ones are; null for the host.
  std::shared_ptr<tfckpt::c::Device> device;
  std::shared_ptr<tfckpt::os::Mutex> copying = std::make_shared<tfckpt::os::Mutex>();
  std::map<const int64_t*, std::shared_ptr<tfckpt::c::RowCount>> row_counts;
};

#endif  // TFCKPT_C_BINDINGS_H_
