#include "c/calls.h"

#include <algorithm>
#include <exception>
#include <memory>
#include <new>
#include <string_view>

#include "base/format_text.h"
#include "base/out_of_memory.h"
#include "base/text.h"
#include "tfckpt/dtype.h"
#include "tfckpt/log.h"

namespace tfckpt::c {
namespace {

// An array needs no memory when there is none, and outlives the thread's destructors, so a handle
// can be closed from atexit().
thread_local char last_error[8192];

struct OwnedStrings : tfckpt_strings {
  std::vector<std::string> strings;
  std::vector<tfckpt_string> views;
};

absl::Status unexpected(const char* what) noexcept {
  return internal::unless_out_of_memory(
      [&] { return absl::UnknownError(internal::cat("unexpected exception: ", what)); });
}

}  // namespace

absl::Status attempt(std::initializer_list<Required> arguments,
                     absl::FunctionRef<absl::Status()> body) noexcept {
  try {
    for (const Required& argument : arguments) {
      if (argument.pointer == nullptr) {
        return absl::InvalidArgumentError(internal::cat("`", argument.name, "` is NULL"));
      }
    }
    return body();
  } catch (const std::bad_alloc&) {
    return internal::out_of_memory();
  } catch (const std::exception& error) {
    return unexpected(error.what());
  } catch (...) {
    return unexpected("not a standard one");
  }
}

int code_of(const absl::Status& status) noexcept {
  if (status.ok()) return TFCKPT_OK;
  std::string_view message = internal::to_std(status.message());
  if (message.empty() && absl::IsResourceExhausted(status)) message = "out of memory";
  constexpr std::string_view kCut = "...";
  char* end = last_error + message.copy(last_error, sizeof last_error - kCut.size() - 1);
  if (end != last_error + message.size()) end = std::copy(kCut.begin(), kCut.end(), end);
  *end = '\0';
  return static_cast<int>(status.code());
}

absl::StatusOr<Shape> shape_from(const char* name, const int64_t* sizes, size_t rank) {
  if (rank > Shape::kMaxRank) {
    return absl::InvalidArgumentError(
        internal::cat("a rank of ", rank, " is past the limit of ", Shape::kMaxRank));
  }
  if (sizes == nullptr && rank > 0) {
    return absl::InvalidArgumentError(internal::cat("`", name, "` is NULL for a rank of ", rank));
  }
  return Shape(sizes, sizes + rank);
}

absl::Status give_strings(std::vector<std::string> strings, tfckpt_strings** result) {
  auto list = std::make_unique<OwnedStrings>();
  list->strings = std::move(strings);
  list->views.reserve(list->strings.size());
  for (const std::string& item : list->strings) list->views.push_back({item.c_str(), item.size()});
  list->items = list->views.data();
  list->count = list->views.size();
  *result = list.release();
  return absl::OkStatus();
}

void Pairs::add(std::string name, std::string value) {
  items_.push_back(std::move(name));
  items_.push_back(std::move(value));
}

void Pairs::add_each(const std::string& name, const std::vector<std::string>& values) {
  for (const std::string& value : values) add(name, value);
}

void Pairs::add_real(std::string name, double value) {
  add(std::move(name), internal::format_text("%.17g", value));
}

TFCKPT_C_API const char* tfckpt_last_error() { return last_error; }

TFCKPT_C_API const char* tfckpt_version() { return TFCKPT_VERSION_STRING; }

TFCKPT_C_API int tfckpt_set_log(void (*sink)(void* context, int level, const char* message),
                                void* context) {
  static_assert(static_cast<int>(LogLevel::kError) == TFCKPT_LOG_ERROR);
  return call({}, [&] {
    const auto forward = [sink, context](LogLevel level, std::string_view message) {
      sink(context, static_cast<int>(level), std::string(message).c_str());
    };
    set_log_sink(sink != nullptr ? LogSink(forward) : nullptr);
    return absl::OkStatus();
  });
}

TFCKPT_C_API void tfckpt_strings_free(tfckpt_strings* strings) {
  delete static_cast<OwnedStrings*>(strings);
}

TFCKPT_C_API int tfckpt_dtype_from_name(const char* name) {
  DType dtype = DType::kInvalid;
  call({{"name", name}}, [&] {
    dtype = dtype_from_name(name).value_or(DType::kInvalid);
    return absl::OkStatus();
  });
  return static_cast<int>(dtype);
}

}  // namespace tfckpt::c
