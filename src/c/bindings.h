// The handle of a set of variables.

#ifndef TFCKPT_C_BINDINGS_H_
#define TFCKPT_C_BINDINGS_H_

#include <memory>

#include "c/sources.h"
#include "tfckpt/c_api.h"
#include "tfckpt/variables.h"

struct tfckpt_variables {
  tfckpt::Variables variables;
  // Where the next ones are; null for the host.
  std::shared_ptr<tfckpt::c::Device> device;
};

#endif  // TFCKPT_C_BINDINGS_H_
