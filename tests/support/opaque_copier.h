// Host memory that the library can reach only by ranges, as it does a GPU's.

#ifndef TFCKPT_TESTS_SUPPORT_OPAQUE_COPIER_H_
#define TFCKPT_TESTS_SUPPORT_OPAQUE_COPIER_H_

#include <atomic>
#include <cstring>

#include "tfckpt/source.h"

namespace tfckpt::test {

struct OpaqueCopier final : Copier {
  explicit OpaqueCopier(void* memory) : data(static_cast<uint8_t*>(memory)) {}

  absl::Status read(uint64_t offset, absl::Span<uint8_t> out) override {
    ++calls;
    std::memcpy(out.data(), data + offset, out.size());
    return absl::OkStatus();
  }

  absl::Status write(uint64_t offset, absl::Span<const uint8_t> in) override {
    ++calls;
    std::memcpy(data + offset, in.data(), in.size());
    return absl::OkStatus();
  }

  uint8_t* const data;
  std::atomic<size_t> calls{0};
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_SUPPORT_OPAQUE_COPIER_H_
