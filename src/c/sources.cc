#include "c/sources.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>
#include <vector>

#include "base/text.h"
#include "tensor/host_sources.h"

namespace tfckpt::c {
namespace {

using internal::cat;
using internal::quote;

class DeviceCopier final : public Copier {
 public:
  DeviceCopier(std::shared_ptr<Device> device, std::string name, void* data)
      : device_(std::move(device)), name_(std::move(name)), data_(data) {}

  absl::Status read(uint64_t offset, absl::Span<uint8_t> out) override {
    return copy(device_->to_host, "to_host", offset, out.data(), out.size());
  }
  absl::Status write(uint64_t offset, absl::Span<const uint8_t> in) override {
    return copy(device_->from_host, "from_host", offset, const_cast<uint8_t*>(in.data()),
                in.size());
  }
  // Each copy between a GPU and the host has a fixed cost.
  size_t preferred_bytes() const override { return size_t{4} << 20; }

 private:
  absl::Status copy(tfckpt_copy_fn function, const char* which, uint64_t offset, void* host,
                    size_t size) {
    const os::MutexLock lock(*device_->mutex);
    const int result = function(device_->context, data_, offset, host, size);
    if (result == 0) return absl::OkStatus();
    return absl::InternalError(cat("`", which, "` returned ", result, " for variable ",
                                   quote(name_), " (offset ", offset, ", ", size, " bytes)"));
  }

  std::shared_ptr<Device> device_;
  std::string name_;
  void* data_;
};

class AddressedSource final : public Source {
 public:
  AddressedSource(TensorView layout, Address address, std::shared_ptr<Device> device)
      : layout_(std::move(layout)), address_(address), device_(std::move(device)) {}

  absl::Status list(std::vector<TensorView>& views) override {
    void* const data = address_.now();
    if (data == nullptr && layout_.held_shape().num_elements() != 0) {
      return absl::InvalidArgumentError(cat("the pointer of variable ", quote(layout_.name),
                                            " is NULL; allocate it before a save or a restore"));
    }
    TensorView& view = views.emplace_back(layout_);
    if (device_) {
      view.copier = std::make_shared<DeviceCopier>(device_, view.name, data);
    } else {
      view.data = data;
    }
    return absl::OkStatus();
  }

 private:
  TensorView layout_;
  Address address_;
  std::shared_ptr<Device> device_;
};

// Replaces the caller's buffer and its count of rows.
class MallocTable final : public internal::Resizable {
 public:
  MallocTable(void** data, int64_t* rows, size_t row_elements, size_t element_size)
      : data_(data), rows_(rows), row_elements_(row_elements), element_size_(element_size) {}
  ~MallocTable() override { std::free(staged_); }

  void* stage(size_t count) override {
    discard();
    staged_ = std::calloc(std::max<size_t>(count, 1), element_size_);
    if (staged_ == nullptr) throw std::bad_alloc();
    staged_rows_ = count / row_elements_;
    return staged_;
  }
  void commit() override {
    std::free(Address{nullptr, data_}.now());
    std::memcpy(data_, &staged_, sizeof staged_);
    *rows_ = static_cast<int64_t>(staged_rows_);
    staged_ = nullptr;
  }
  void discard() override { std::free(std::exchange(staged_, nullptr)); }

 private:
  void** data_;
  int64_t* rows_;
  size_t row_elements_;
  size_t element_size_;
  void* staged_ = nullptr;
  size_t staged_rows_ = 0;
};

// Keeps a restore from giving a shared count a value that is wrong for one of its tables. The next
// save or training step would run off that table's end.
class CountedTable final : public Source {
 public:
  CountedTable(std::string name, std::unique_ptr<Source> table, std::shared_ptr<RowCount> count)
      : name_(std::move(name)), table_(std::move(table)), count_(std::move(count)) {}

  absl::Status list(std::vector<TensorView>& views) override { return table_->list(views); }

  absl::Status list_for_restore(const Catalog& checkpoint,
                                std::vector<TensorView>& views) override {
    count_->first_checked.reset();
    return table_->list_for_restore(checkpoint, views);
  }

  absl::Status check_restore(absl::Span<const TensorView> filled) override {
    const int64_t rows = filled.empty() ? *count_->rows : filled[0].shape[0];
    if (!count_->first_checked) count_->first_checked.emplace(name_, rows);
    const auto& [other, other_rows] = *count_->first_checked;
    if (rows == other_rows) return absl::OkStatus();
    return absl::InvalidArgumentError(
        cat("tables ", quote(other), " and ", quote(name_), " share `rows`, but would have ",
            other_rows, " and ", rows, " after this restore; give each a count of its own"));
  }

  absl::Status finish_restore(absl::Span<const TensorView> filled) override {
    return table_->finish_restore(filled);
  }
  void abandon_restore() override { table_->abandon_restore(); }

 private:
  std::string name_;
  std::unique_ptr<Source> table_;
  std::shared_ptr<RowCount> count_;
};

class CStringSource final : public Source {
 public:
  CStringSource(std::string name, char* text, size_t capacity)
      : name_(std::move(name)), text_(text), capacity_(capacity) {}

  absl::Status list(std::vector<TensorView>& views) override {
    char* const end = std::find(text_, text_ + capacity_, '\0');
    if (end == text_ + capacity_) {
      return absl::InvalidArgumentError(
          cat("string ", quote(name_), " has no NUL in its ", capacity_, " bytes"));
    }
    views.push_back(internal::view_of_text(name_, std::string(text_, end)));
    return absl::OkStatus();
  }

  absl::Status list_for_restore(const Catalog& /*checkpoint*/,
                                std::vector<TensorView>& views) override {
    views.push_back(internal::view_of_text(name_, ""));
    return absl::OkStatus();
  }

  absl::Status check_restore(absl::Span<const TensorView> filled) override {
    if (filled.empty()) return absl::OkStatus();
    const std::string& stored = internal::text_of(filled[0]);
    if (stored.size() >= capacity_) {
      return absl::InvalidArgumentError(cat("string ", quote(name_), " has room for ", capacity_,
                                            " bytes, but the stored one needs ",
                                            stored.size() + 1));
    }
    if (stored.find('\0') != std::string::npos) {
      return absl::InvalidArgumentError(
          cat("the stored value of string ", quote(name_), " has a NUL inside it"));
    }
    return absl::OkStatus();
  }

  absl::Status finish_restore(absl::Span<const TensorView> filled) override {
    if (filled.empty()) return absl::OkStatus();
    const std::string& stored = internal::text_of(filled[0]);
    std::memcpy(text_, stored.c_str(), stored.size() + 1);
    return absl::OkStatus();
  }

 private:
  std::string name_;
  char* text_;
  size_t capacity_;
};

}  // namespace

void* Address::now() const {
  void* data = fixed;
  // The caller's pointer has a type of its own, so it may be read only as bytes.
  if (indirect != nullptr) std::memcpy(&data, indirect, sizeof data);
  return data;
}

std::shared_ptr<Source> addressed_source(TensorView layout, Address address,
                                         std::shared_ptr<Device> device) {
  return std::make_shared<AddressedSource>(std::move(layout), address, std::move(device));
}

std::shared_ptr<Source> malloc_table_source(std::string name, DType dtype, void** data,
                                            std::shared_ptr<RowCount> count, Shape row) {
  int64_t* const rows = count->rows;
  const auto row_elements = static_cast<size_t>(row.num_elements());
  internal::Memory memory;
  memory.locate = [data, rows, row_elements] {
    return internal::Elements{Address{nullptr, data}.now(),
                              static_cast<size_t>(*rows) * row_elements};
  };
  memory.dtype = dtype;
  memory.element_size = dtype_size(dtype);
  auto table = std::make_unique<internal::ResizableSource>(
      name, std::move(memory), std::move(row),
      std::make_unique<MallocTable>(data, rows, row_elements, dtype_size(dtype)));
  return std::make_shared<CountedTable>(std::move(name), std::move(table), std::move(count));
}

std::shared_ptr<Source> c_string_source(std::string name, char* text, size_t capacity) {
  return std::make_shared<CStringSource>(std::move(name), text, capacity);
}

}  // namespace tfckpt::c
