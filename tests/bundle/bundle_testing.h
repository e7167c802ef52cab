// What the tests of the reader and the writer share.

#ifndef TFCKPT_TESTS_BUNDLE_BUNDLE_TESTING_H_
#define TFCKPT_TESTS_BUNDLE_BUNDLE_TESTING_H_

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "support/random_bytes.h"
#include "support/simulated_file_system.h"
#include "support/testing.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/checkpoint_writer.h"

namespace tfckpt::test {

inline TensorView make_view(std::string name, DType dtype, Shape shape, void* data,
                            std::optional<Box> box = std::nullopt) {
  TensorView view;
  view.name = std::move(name);
  view.dtype = dtype;
  view.shape = std::move(shape);
  view.box = std::move(box);
  view.data = data;
  return view;
}

// A vector over `bytes`, with as many elements as they make.
inline TensorView vector_view(std::string name, DType dtype, std::string& bytes) {
  return make_view(std::move(name), dtype, {bytes.size() / dtype_size(dtype)}, bytes.data());
}

// Stands in for a view's memory, and checks what a Copier is promised.
class CheckedCopier final : public Copier {
 public:
  static std::shared_ptr<CheckedCopier> attach(TensorView& view, size_t preferred_bytes = 0) {
    auto copier = std::make_shared<CheckedCopier>();
    copier->data_ = static_cast<uint8_t*>(std::exchange(view.data, nullptr));
    copier->element_ = dtype_size(view.dtype);
    copier->preferred_bytes_ = preferred_bytes;
    view.copier = copier;
    return copier;
  }

  absl::Status read(uint64_t offset, absl::Span<uint8_t> out) override {
    std::memcpy(out.data(), data_ + offset, out.size());
    return count(offset, out.size());
  }
  absl::Status write(uint64_t offset, absl::Span<const uint8_t> in) override {
    std::memcpy(data_ + offset, in.data(), in.size());
    return count(offset, in.size());
  }
  size_t preferred_bytes() const override { return preferred_bytes_; }

  std::atomic<uint64_t> bytes{0};
  std::atomic<int> calls{0};
  absl::Status result;

 private:
  absl::Status count(uint64_t offset, size_t size) {
    EXPECT_EQ(offset % element_ + size % element_, 0U) << size << " bytes at " << offset;
    bytes += size;
    ++calls;
    return result;
  }

  uint8_t* data_ = nullptr;
  size_t element_ = 1;
  size_t preferred_bytes_ = 0;
};

// A simulated file system, with a checkpoint at /run/m-1 once write() has been called.
class BundleTest : public ::testing::Test {
 protected:
  static constexpr const char* kPrefix = "/run/m-1";
  static constexpr const char* kIndex = "/run/m-1.index";
  static constexpr const char* kData = "/run/m-1.data-00000-of-00001";

  absl::StatusOr<CheckpointWriter> open_writer(WriterOptions options = {},
                                               std::string_view prefix = kPrefix) {
    options.file_system = fs_;
    return CheckpointWriter::open(prefix, options);
  }

  absl::Status write(const std::vector<TensorView>& views, const WriterOptions& options = {},
                     std::string_view prefix = kPrefix) {
    TFCKPT_ASSIGN_OR_RETURN(CheckpointWriter writer, open_writer(options, prefix));
    for (const TensorView& view : views) TFCKPT_RETURN_IF_ERROR(writer.add(view));
    return writer.finish();
  }

  absl::StatusOr<CheckpointReader> open(std::string_view path = kPrefix) {
    ReaderOptions options;
    options.file_system = fs_;
    return CheckpointReader::open(path, options);
  }

  // The tensor's bytes, or else the error.
  static std::string bytes_of(const absl::StatusOr<Tensor>& tensor) {
    return tensor.ok() ? std::string(as_text(tensor->bytes())) : tensor.status().ToString();
  }

  void flip_byte(const std::string& path, size_t offset) {
    fs_->overwrite(path, offset, std::string(1, static_cast<char>(~fs_->get(path)->at(offset))));
  }

  std::shared_ptr<SimulatedFileSystem> fs_ = std::make_shared<SimulatedFileSystem>();
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_BUNDLE_BUNDLE_TESTING_H_
