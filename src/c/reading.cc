// The reader's calls.

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"
#include "c/calls.h"
#include "c/option_names.h"
#include "tfckpt/checkpoint_reader.h"
#include "tfckpt/status_macros.h"

struct tfckpt_reader {
  explicit tfckpt_reader(tfckpt::CheckpointReader opened)
      : reader(std::move(opened)), stored(reader.tensors()) {
    tensors.reserve(stored.size());
    list.reserve(stored.size());
    for (const tfckpt::StoredTensor& tensor : stored) {
      std::string& dtype_name = dtype_names[tensor.dtype];
      if (dtype_name.empty()) dtype_name = tfckpt::dtype_name(tensor.dtype);
      tensors.push_back({{tensor.name.c_str(), tensor.name.size()},
                         static_cast<int>(tensor.dtype),
                         dtype_name.c_str(),
                         tensor.shape.begin(),
                         tensor.shape.rank(),
                         tfckpt::dtype_size(tensor.dtype)});
      list.push_back(&tensors.back());
    }
  }

  const tfckpt::CheckpointReader reader;
  // Each of these points into those before it.
  const std::vector<tfckpt::StoredTensor> stored;
  std::map<tfckpt::DType, std::string> dtype_names;
  std::vector<tfckpt_tensor> tensors;
  std::vector<const tfckpt_tensor*> list;
};

namespace tfckpt::c {
namespace {

// The part of `tensor` to read, without memory.
absl::StatusOr<TensorView> part_of(const tfckpt_tensor& tensor, const int64_t* start,
                                   const int64_t* shape) {
  TensorView view;
  view.name.assign(tensor.name.data, tensor.name.size);
  view.dtype = static_cast<DType>(tensor.dtype);
  view.shape = Shape(tensor.shape, tensor.shape + tensor.rank);
  if (start == nullptr && shape == nullptr) return view;
  Box& box = view.box.emplace();
  TFCKPT_ASSIGN_OR_RETURN(box.start, shape_from("start", start, tensor.rank));
  TFCKPT_ASSIGN_OR_RETURN(box.shape, shape_from("shape", shape, tensor.rank));
  if (!box.fits(view.shape)) {
    return absl::InvalidArgumentError(
        internal::cat("the part at ", box.start.to_string(), " of shape ", box.shape.to_string(),
                      " is not inside tensor ", internal::quote(view.name), " of shape ",
                      view.shape.to_string()));
  }
  return view;
}

absl::Status wrong_dtype(const TensorView& view, const char* remedy) {
  return absl::InvalidArgumentError(internal::cat("tensor ", internal::quote(view.name), " holds ",
                                                  dtype_name(view.dtype), "; read it with ",
                                                  remedy));
}

}  // namespace

TFCKPT_C_API int tfckpt_reader_open(const char* path, const tfckpt_option* options,
                                    tfckpt_reader** reader) {
  return call({{"path", path}, {"reader", cleared(reader)}}, [&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(const auto parsed, options_from<ReaderOptions>(options));
    TFCKPT_ASSIGN_OR_RETURN(CheckpointReader opened, CheckpointReader::open(path, parsed));
    *reader = new tfckpt_reader(std::move(opened));
    return absl::OkStatus();
  });
}

TFCKPT_C_API void tfckpt_reader_close(tfckpt_reader* reader) { delete reader; }

TFCKPT_C_API int tfckpt_reader_tensors(const tfckpt_reader* reader,
                                       const tfckpt_tensor* const** tensors, size_t* count) {
  if (count != nullptr) *count = 0;
  return call({{"reader", reader}, {"tensors", cleared(tensors)}, {"count", count}}, [&] {
    *tensors = reader->list.data();
    *count = reader->list.size();
    return absl::OkStatus();
  });
}

TFCKPT_C_API int tfckpt_reader_find(const tfckpt_reader* reader, const char* name,
                                    const tfckpt_tensor** tensor) {
  const auto find = [&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(const StoredTensor found, reader->reader.describe(name));
    const auto& stored = reader->stored;
    const auto place = std::partition_point(
        stored.begin(), stored.end(), [&](const auto& other) { return other.name < found.name; });
    *tensor = reader->list.at(static_cast<size_t>(place - stored.begin()));
    return absl::OkStatus();
  };
  return call({{"reader", reader}, {"name", name}, {"tensor", cleared(tensor)}}, find);
}

TFCKPT_C_API int tfckpt_reader_read(const tfckpt_reader* reader, const tfckpt_tensor* tensor,
                                    const int64_t* start, const int64_t* shape, void* data,
                                    size_t size) {
  return call({{"reader", reader}, {"tensor", tensor}}, [&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(TensorView view, part_of(*tensor, start, shape));
    if (holds_strings(view.dtype)) return wrong_dtype(view, "tfckpt_reader_read_strings");
    const size_t element_size = dtype_size(view.dtype);
    // It refuses a dtype that this release does not know.
    if (element_size == 0) return reader->reader.get_tensor(view.name).status();
    const auto count = static_cast<size_t>(view.held_shape().num_elements());
    if (size / element_size != count || size % element_size != 0) {
      return absl::InvalidArgumentError(internal::cat(
          "reading ", view.held_shape().to_string(), " of tensor ", internal::quote(view.name),
          " takes ", count, " elements of ", element_size, " bytes, but `size` is ", size));
    }
    if (data == nullptr && size > 0) return absl::InvalidArgumentError("`data` is NULL");
    view.data = data;
    return reader->reader.read_into(view);
  });
}

TFCKPT_C_API int tfckpt_reader_read_strings(const tfckpt_reader* reader,
                                            const tfckpt_tensor* tensor, const int64_t* start,
                                            const int64_t* shape, tfckpt_strings** strings) {
  const auto read = [&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(const TensorView view, part_of(*tensor, start, shape));
    if (!holds_strings(view.dtype)) return wrong_dtype(view, "tfckpt_reader_read");
    // The reader checks the shape against the files before it allocates.
    TFCKPT_ASSIGN_OR_RETURN(const Tensor value,
                            view.box ? reader->reader.get_tensor(view.name, *view.box)
                                     : reader->reader.get_tensor(view.name));
    TFCKPT_ASSIGN_OR_RETURN(auto elements, value.to_vector<std::string>());
    return give_strings(std::move(elements), strings);
  };
  return call({{"reader", reader}, {"tensor", tensor}, {"strings", cleared(strings)}}, read);
}

TFCKPT_C_API int tfckpt_reader_step(const tfckpt_reader* reader, int64_t* step) {
  return call({{"reader", reader}, {"step", step}}, [&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(const std::optional<int64_t> found, reader->reader.step());
    if (!found) {
      return absl::NotFoundError(internal::quote(reader->reader.prefix()) + " has no step");
    }
    *step = *found;
    return absl::OkStatus();
  });
}

TFCKPT_C_API int tfckpt_reader_metadata(const tfckpt_reader* reader, tfckpt_strings** metadata) {
  return call({{"reader", reader}, {"metadata", cleared(metadata)}}, [&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(const auto found, reader->reader.metadata());
    Pairs pairs;
    for (const auto& [key, value] : found) pairs.add(key, value);
    return pairs.give(metadata);
  });
}

TFCKPT_C_API int tfckpt_reader_prefix(const tfckpt_reader* reader, tfckpt_strings** prefix) {
  return call({{"reader", reader}, {"prefix", cleared(prefix)}},
              [&] { return give_strings({reader->reader.prefix()}, prefix); });
}

TFCKPT_C_API int tfckpt_reader_debug_string(const tfckpt_reader* reader, tfckpt_strings** text) {
  return call({{"reader", reader}, {"text", cleared(text)}},
              [&] { return give_strings({reader->reader.debug_string()}, text); });
}

}  // namespace tfckpt::c
