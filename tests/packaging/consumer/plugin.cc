// The trainer under a C name, for Python to load.

#include <cstdint>

#include "trainer.h"

extern "C" bool plugin_train_until(const char* directory, int64_t steps) {
  return train_until(directory, steps);
}
