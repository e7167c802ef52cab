// The kinds of memory that only C binds.

#ifndef TFCKPT_C_SOURCES_H_
#define TFCKPT_C_SOURCES_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "os/mutex.h"
#include "tfckpt/c_api.h"
#include "tfckpt/source.h"

namespace tfckpt::c {

// The arguments of tfckpt_variables_use_device.
struct Device {
  tfckpt_copy_fn to_host = nullptr;
  tfckpt_copy_fn from_host = nullptr;
  void* context = nullptr;
  // Held around each copy, and shared by the devices of a set.
  std::shared_ptr<os::Mutex> mutex;
};

// The caller's number of rows, which several tables may share.
struct RowCount {
  int64_t* rows = nullptr;
  // During a restore: the first table that was checked, and how many rows it will have.
  std::optional<std::pair<std::string, int64_t>> first_checked;
};

// Where a variable's elements are: at `*indirect` if there is that, or else at `fixed`.
struct Address {
  void* fixed = nullptr;
  void** indirect = nullptr;

  void* now() const;
};

// `layout` is the view to list, but for its memory. A null `device` is the host.
std::shared_ptr<Source> addressed_source(TensorView layout, Address address,
                                         std::shared_ptr<Device> device);

// `row` must have elements, and `dtype` a size.
std::shared_ptr<Source> malloc_table_source(std::string name, DType dtype, void** data,
                                            std::shared_ptr<RowCount> count, Shape row);

std::shared_ptr<Source> c_string_source(std::string name, char* text, size_t capacity);

}  // namespace tfckpt::c

#endif  // TFCKPT_C_SOURCES_H_
