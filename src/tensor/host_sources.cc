#include "tensor/host_sources.h"

#include <limits>
#include <locale>
#include <new>
#include <sstream>
#include <utility>

#include "base/text.h"
#include "tensor/random_state.h"
#include "tensor/views.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// A stream that neither the global locale nor the default precision can spoil.
std::stringstream exact_stream(const std::string& text = "") {
  std::stringstream stream(text);
  stream.imbue(std::locale::classic());
  stream.precision(std::numeric_limits<long double>::max_digits10);
  return stream;
}

// A stream swallows std::bad_alloc and goes bad, which nothing else does to one in memory.
void check_had_memory(const std::ios& stream) {
  if (stream.bad()) throw std::bad_alloc();
}

bool parsed_to_the_end(std::istream& in) {
  check_had_memory(in);
  return !in.fail() && (in.eof() || (in >> std::ws).eof());
}

}  // namespace

TensorView view_of_text(std::string name, std::string text) {
  auto owner = std::make_shared<std::string>(std::move(text));
  TensorView view;
  view.name = std::move(name);
  view.dtype = DType::kString;
  view.data = owner.get();
  view.keep_alive = std::move(owner);
  view.staged = true;
  return view;
}

const std::string& text_of(const TensorView& view) {
  return *static_cast<const std::string*>(view.data);
}

MemorySource::MemorySource(std::string name, Memory memory, const std::optional<Box>& box)
    : name_(std::move(name)), memory_(std::move(memory)), box_(box) {}

void MemorySource::describe(const Elements& elements, TensorView& view) const {
  view.name = name_;
  view.dtype = memory_.dtype;
  if (memory_.shape) {
    view.shape = *memory_.shape;
  } else {
    view.shape = {elements.count};
  }
  if (box_) {
    view.box = *box_;
  } else {
    view.box.reset();
  }
  view.data = const_cast<void*>(elements.data);
  view.read_only = memory_.read_only;
}

absl::Status MemorySource::check_count(const Elements& elements, const TensorView& view) const {
  const int64_t wanted = view.held_shape().num_elements();
  if (wanted >= 0 && elements.count != kUnknownCount &&
      elements.count != static_cast<size_t>(wanted)) {
    return absl::InvalidArgumentError(cat("variable ", quote(name_), " has ", elements.count,
                                          " elements, but its shape ",
                                          view.held_shape().to_string(), " needs ", wanted));
  }
  return absl::OkStatus();
}

absl::Status MemorySource::check_now() const {
  Elements elements = memory_.locate();
  if (elements.count == 0 && memory_.shape) elements = {this, kUnknownCount};
  TensorView view;
  describe(elements, view);
  TFCKPT_RETURN_IF_ERROR(check_count(elements, view));
  return check_view(view);
}

absl::Status MemorySource::locate(TensorView& view) const {
  const Elements elements = memory_.locate();
  describe(elements, view);
  TFCKPT_RETURN_IF_ERROR(check_count(elements, view));
  // All but the address was checked when it was bound.
  return view.data != nullptr ? absl::OkStatus() : check_view(view);
}

absl::Status MemorySource::list(std::vector<TensorView>& views) {
  return locate(views.emplace_back());
}

ResizableSource::ResizableSource(std::string name, Memory memory, Shape row,
                                 std::unique_ptr<Resizable> container)
    : name_(std::move(name)),
      memory_(std::move(memory)),
      row_(std::move(row)),
      container_(std::move(container)) {}

TensorView ResizableSource::view_of_rows(int64_t rows, const void* data) const {
  TensorView view;
  view.name = name_;
  view.dtype = memory_.dtype;
  view.shape = {rows};
  for (const int64_t size : row_) view.shape.push_back(size);
  view.data = const_cast<void*>(data);
  // It may grow at any time, and would then take its memory from under an overlapped save.
  view.capture_at_once = true;
  return view;
}

absl::Status ResizableSource::list(std::vector<TensorView>& views) {
  const Elements elements = memory_.locate();
  const auto count = static_cast<int64_t>(elements.count);
  if (count % row_.num_elements() != 0) {
    return absl::InvalidArgumentError(cat("variable ", quote(name_), " has ", count,
                                          " elements, which is no whole number of rows of ",
                                          row_.to_string()));
  }
  views.push_back(view_of_rows(count / row_.num_elements(), elements.data));
  return absl::OkStatus();
}

absl::Status ResizableSource::list_for_restore(const Catalog& checkpoint,
                                               std::vector<TensorView>& views) {
  const absl::StatusOr<TensorInfo> stored = checkpoint.find(name_);
  if (!stored.ok() && !absl::IsNotFound(stored.status())) return stored.status();
  // Anything else that is stored is reported against a view of no rows.
  const bool fits = stored.ok() && !stored->shape.empty() &&
                    Shape(stored->shape.begin() + 1, stored->shape.end()) == row_;
  TensorView view = view_of_rows(fits ? stored->shape[0] : 0, nullptr);
  try {
    view.data = container_->stage(element_count(view));
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(cat("no memory to resize variable ", quote(name_), " to ",
                                            describe_type(view.dtype, view.shape)));
  }
  view.staged = true;
  views.push_back(std::move(view));
  return absl::OkStatus();
}

absl::Status ResizableSource::finish_restore(absl::Span<const TensorView> filled) {
  filled.empty() ? container_->discard() : container_->commit();
  return absl::OkStatus();
}

StateSource::StateSource(std::string name, Streamable object)
    : name_(std::move(name)), object_(std::move(object)) {}

std::optional<std::string> StateSource::reprint(const std::string& text) const {
  if (!object_.reprint) return text;
  std::stringstream in = exact_stream(text);
  std::stringstream out = exact_stream();
  object_.reprint(in, out);
  check_had_memory(out);
  if (!parsed_to_the_end(in)) return std::nullopt;
  return out.str();
}

absl::Status StateSource::unparsable(const std::string& text) const {
  return absl::InvalidArgumentError(cat("state ", quote(name_), " cannot parse the stored text ",
                                        quote(text.substr(0, 60)),
                                        "; it was saved from another type of object, or under "
                                        "another C++ standard library"));
}

absl::Status StateSource::list(std::vector<TensorView>& views) {
  std::stringstream out = exact_stream();
  object_.print(out);
  check_had_memory(out);
  std::string text = out.str();
  if (out.fail() || reprint(text) != text) {
    return absl::InvalidArgumentError(cat("state ", quote(name_), " prints ",
                                          quote(text.substr(0, 60)),
                                          ", which its operator>> would not parse back"));
  }
  views.push_back(view_of_text(name_, stored_state_text(object_, std::move(text))));
  return absl::OkStatus();
}

absl::Status StateSource::list_for_restore(const Catalog& /*checkpoint*/,
                                           std::vector<TensorView>& views) {
  views.push_back(view_of_text(name_, ""));
  return absl::OkStatus();
}

absl::Status StateSource::check_restore(absl::Span<const TensorView> filled) {
  if (filled.empty()) return absl::OkStatus();
  const std::optional<std::string> text = parsable_state_text(object_, text_of(filled[0]));
  return text && reprint(*text) ? absl::OkStatus() : unparsable(text_of(filled[0]));
}

absl::Status StateSource::finish_restore(absl::Span<const TensorView> filled) {
  if (filled.empty()) return absl::OkStatus();
  const std::optional<std::string> text = parsable_state_text(object_, text_of(filled[0]));
  if (!text) return unparsable(text_of(filled[0]));
  std::stringstream in = exact_stream(*text);
  object_.parse(in);
  return parsed_to_the_end(in) ? absl::OkStatus() : unparsable(text_of(filled[0]));
}

}  // namespace tfckpt::internal
