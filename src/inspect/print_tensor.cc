// An array is walked up to three times: NumPy fits the notation and the widths to
// all the elements that it shows before it writes the first.

#include <cstddef>
#include <optional>
#include <ostream>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/out_of_memory.h"
#include "checkpoint/lazy_tensor.h"
#include "inspect/element_format.h"
#include "inspect/layout.h"
#include "tensor/views.h"
#include "tfckpt/inspect.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace {

using internal::ShownElements;
using ElementVisitor = std::function<void(const void* element)>;
// Visits each of the given elements.
using ElementWalk = std::function<absl::Status(ShownElements, const ElementVisitor&)>;

// Shown elements that fit in this are kept, so that the stream is read only once.
constexpr size_t kMostKeptBytes = 16 << 20;

absl::Status print_elements(std::ostream& out, DType dtype, const Shape& shape,
                            const ElementWalk& walk, const PrintOptions& options) {
  TFCKPT_RETURN_IF_ERROR(internal::check_print_options(options));
  const auto format = internal::ElementFormat::of(dtype, options);
  const ShownElements all(shape, std::nullopt);
  if (format == nullptr) {
    out << "<not convertible to a numpy dtype>\n";
  } else if (shape.num_elements() == 0) {
    out << "[]\n";
  } else if (shape.empty()) {
    TFCKPT_RETURN_IF_ERROR(
        walk(all, [&](const void* element) { out << format->scalar(element) << '\n'; }));
  } else {
    const ShownElements shown =
        shape.num_elements() > options.threshold ? ShownElements(shape, options.edgeitems) : all;
    for (int pass = 0; pass < format->passes(); ++pass) {
      // With no edge items NumPy fits the format to everything.
      TFCKPT_RETURN_IF_ERROR(walk(shown.skips_start() ? all : shown,
                                  [&](const void* element) { format->measure(pass, element); }));
      format->end_pass(pass);
    }
    internal::ArrayLayout layout(out, shown, options.linewidth);
    TFCKPT_RETURN_IF_ERROR(
        walk(shown, [&](const void* element) { layout.add(format->padded(element)); }));
  }
  return out ? absl::OkStatus() : absl::UnavailableError("cannot write to the output stream");
}

// Reads the whole stream even if few elements are shown, since its checksum is verified at the end.
absl::Status walk_stream(TensorStream& stream, uint64_t count, size_t size, ShownElements shown,
                         const ElementVisitor& visit) {
  uint64_t end = 0;
  bool more = true;
  return internal::drain(stream, count * size, [&](internal::Bytes chunk) {
    const uint64_t begin = std::exchange(end, end + chunk.size() / size);
    for (; more && shown.offset() < end; more = shown.advance().has_value()) {
      visit(&chunk[(shown.offset() - begin) * size]);
    }
    return absl::OkStatus();
  });
}

}  // namespace

absl::Status print_tensor(std::ostream& out, const Tensor& tensor,
                          const PrintOptions& options) try {
  const auto strings = tensor.values<std::string>();
  const size_t size = dtype_size(tensor.dtype());
  const auto walk = [&](ShownElements shown, const ElementVisitor& visit) {
    do {
      const uint64_t offset = shown.offset();
      strings.ok() ? visit(&(*strings)[offset]) : visit(&tensor.bytes()[offset * size]);
    } while (shown.advance());
    return absl::OkStatus();
  };
  return print_elements(out, tensor.dtype(), tensor.shape(), walk, options);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status print_tensor(
    std::ostream& out, DType dtype, const Shape& shape,
    const std::function<absl::StatusOr<std::unique_ptr<TensorStream>>()>& open,
    const PrintOptions& options) try {
  if (dtype == DType::kString || !internal::checked_byte_size(dtype, shape) || !open) {
    return absl::InvalidArgumentError(absl::StrCat("cannot stream a tensor of dtype ",
                                                   dtype_name(dtype), " and shape ",
                                                   shape.to_string(), open ? "" : " from nowhere"));
  }
  const size_t size = dtype_size(dtype);
  const auto read = [&](const ShownElements& shown, const ElementVisitor& visit) -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(const auto stream, open());
    return walk_stream(*stream, static_cast<uint64_t>(shape.num_elements()), size, shown, visit);
  };
  std::vector<uint8_t> kept;
  const auto walk = [&](const ShownElements& shown, const ElementVisitor& visit) -> absl::Status {
    if (shown.count() > kMostKeptBytes / size) return read(shown, visit);
    if (kept.size() != shown.count() * size) {
      kept.clear();
      TFCKPT_RETURN_IF_ERROR(read(shown, [&](const void* element) {
        const auto* bytes = static_cast<const uint8_t*>(element);
        kept.insert(kept.end(), bytes, bytes + size);
      }));
    }
    for (size_t at = 0; at < kept.size(); at += size) visit(&kept[at]);
    return absl::OkStatus();
  };
  return print_elements(out, dtype, shape, walk, options);
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
