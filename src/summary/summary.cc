#include "tfckpt/summary.h"

#include <algorithm>
#include <functional>
#include <new>
#include <utility>

#include "base/text.h"
#include "base/utf8.h"
#include "format/events/histogram.h"
#include "summary/images.h"
#include "summary/tags.h"

namespace tfckpt {

using internal::cat;

Summary& Summary::scalar(std::string_view tag, double value) {
  return add({std::string(tag), value});
}

Summary& Summary::histogram(std::string_view tag, Numbers values) {
  absl::StatusOr<Histogram> histogram = internal::make_histogram(values);
  if (!histogram.ok()) return fail(tag, histogram.status());
  return add({std::string(tag), *std::move(histogram)});
}

Summary& Summary::image(std::string_view tag, Numbers pixels, const Shape& shape,
                        const ImageOptions& options) try {
  if (const absl::Status usable = internal::check_tag(tag); !usable.ok()) {
    status_.Update(usable);
    return *this;
  }
  absl::StatusOr<std::vector<Image>> images =
      internal::make_images(pixels, shape, options.max_outputs);
  if (!images.ok()) return fail(tag, images.status());
  for (size_t i = 0; i < images->size(); ++i) {
    add({options.max_outputs == 1 ? cat(tag, "/image") : cat(tag, "/image/", i),
         std::move((*images)[i])});
  }
  return *this;
} catch (const std::bad_alloc&) {
  return fail(tag, absl::ResourceExhaustedError("not enough memory to encode the images"));
}

Summary& Summary::text(std::string_view tag, std::string_view markdown) {
  SummaryValue value{std::string(tag), {}};
  value.data.emplace<Text>().cells.push_back(internal::replace_invalid_utf8(markdown));
  return add(std::move(value));
}

Summary& Summary::table(std::string_view tag, const std::vector<std::vector<std::string>>& rows) {
  const size_t columns = rows.empty() ? 0 : rows[0].size();
  Text table{{rows.size(), columns}, {}};
  for (size_t row = 0; row < rows.size(); ++row) {
    if (rows[row].size() != columns) {
      return fail(tag, absl::InvalidArgumentError(cat("row ", row, " has ", rows[row].size(),
                                                      " cells, but row 0 has ", columns)));
    }
    for (const std::string& cell : rows[row])
      table.cells.push_back(internal::replace_invalid_utf8(cell));
  }
  if (table.cells.empty()) return fail(tag, absl::InvalidArgumentError("a table needs a cell"));
  return add({std::string(tag), std::move(table)});
}

Summary& Summary::merge(const Summary& other, std::string_view scope) {
  status_.Update(other.status_);
  const std::string prefix = internal::scope_prefix(scope);
  // By index, since `other` may be this one.
  for (size_t i = 0, count = other.values_.size(); i < count; ++i) {
    add({prefix + other.values_[i].tag, other.values_[i].data});
  }
  return *this;
}

Summary& Summary::add(SummaryValue value) {
  if (const absl::Status usable = internal::check_tag(value.tag); !usable.ok()) {
    status_.Update(usable);
    return *this;
  }
  const size_t hash = std::hash<std::string>()(value.tag);
  const auto place = std::lower_bound(tag_hashes_.begin(), tag_hashes_.end(), hash);
  if (place != tag_hashes_.end() && *place == hash &&
      std::any_of(values_.begin(), values_.end(),
                  [&](const SummaryValue& earlier) { return earlier.tag == value.tag; })) {
    return fail(value.tag, absl::InvalidArgumentError("the tag appears twice in one event"));
  }
  tag_hashes_.insert(place, hash);
  values_.push_back(std::move(value));
  return *this;
}

Summary& Summary::fail(std::string_view tag, const absl::Status& mistake) {
  status_.Update(internal::annotate(mistake, cat("summary ", internal::quote(tag))));
  return *this;
}

}  // namespace tfckpt
