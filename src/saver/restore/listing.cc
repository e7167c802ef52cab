#include "saver/restore/listing.h"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "checkpoint/reserved_names.h"
#include "tensor/host_sources.h"
#include "tensor/mapped_names.h"
#include "tensor/rearranged_view.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// The checkpoint under the variables' names.
class RenamedCatalog final : public Catalog {
 public:
  explicit RenamedCatalog(const RestoreRequest& request) : request_(request) {}

  absl::StatusOr<TensorInfo> find(std::string_view name) const override;
  std::vector<std::string> names() const override;

 private:
  const RestoreRequest& request_;
};

absl::StatusOr<TensorInfo> RenamedCatalog::find(std::string_view name) const {
  const Checkpoint& checkpoint = request_.checkpoint;
  const std::string wanted = stored_name(request_.options, name).value_or("");
  std::optional<size_t> tensor = checkpoint.find_exact(rank_key(wanted, request_.rank));
  if (!tensor) tensor = checkpoint.find(wanted);
  if (!tensor || is_excluded(request_, name)) {
    return absl::NotFoundError(cat(checkpoint.prefix(), " has no tensor for ", quote(name)));
  }
  TFCKPT_RETURN_IF_ERROR(checkpoint.check_backed(*tensor, std::nullopt));
  Shape shape = checkpoint.shape(*tensor);
  if (const Mapping::Transpose* rule = transpose_for(request_.options.mapping, name)) {
    if (const auto order = axis_order(rule->axes, shape); order.ok())
      shape = reordered(shape, *order);
  }
  return TensorInfo{checkpoint.dtype(*tensor), shape};
}

std::vector<std::string> RenamedCatalog::names() const {
  std::vector<std::string> names;
  names.reserve(request_.checkpoint.tensor_count());
  for (size_t tensor = 0; tensor < request_.checkpoint.tensor_count(); ++tensor) {
    names.emplace_back(request_.checkpoint.name(tensor));
  }
  return names;
}

}  // namespace

absl::StatusOr<VariableSet::Listing> list_for(const RestoreRequest& request,
                                              const VariableSet& variables, PlainFills& plain) {
  const RestoreOptions& options = request.options;
  const bool as_stored = !renames(options) && options.transforms.empty() &&
                         options.mapping.transposes.empty() && !options.all_or_nothing;
  const bool excludes = !options.exclude.empty() || !options.mapping.ignore.empty();
  const RenamedCatalog catalog(request);
  return variables.list(&catalog, [&](const MemorySource& /*source*/, const TensorView& view) {
    return as_stored && !is_bookkeeping(view.name) &&
           !(excludes && is_excluded(request, view.name)) && plain.take(view);
  });
}

}  // namespace tfckpt::internal
