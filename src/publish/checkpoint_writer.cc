#include "tfckpt/checkpoint_writer.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/hash_table.h"
#include "base/out_of_memory.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "checkpoint/metadata.h"
#include "checkpoint/open.h"
#include "checkpoint/v2/part_writer.h"
#include "io/bucket/bucket_file_system.h"
#include "io/files.h"
#include "io/path.h"
#include "publish/removal.h"
#include "publish/staged_bundle.h"
#include "tensor/variable_set.h"
#include "tensor/views.h"
#include "tfckpt/internal/owning_process.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace {

using internal::cat;

absl::Status prefix_taken(const std::string& prefix) {
  return absl::AlreadyExistsError(
      cat("there is a checkpoint ", prefix, " already; choose another prefix, or overwrite it"));
}

// Stands in for the memory of a tensor whose bytes come from elsewhere.
uint8_t no_elements;

}  // namespace

class TFCKPT_HIDDEN CheckpointWriter::Impl {
 public:
  Impl(std::shared_ptr<FileSystem> fs, std::string prefix, WriterOptions options)
      : fs_(std::move(fs)), prefix_(std::move(prefix)), options_(std::move(options)) {}

  absl::Status start() {
    internal::PartOptions part{prefix_, options_.alignment, options_.transfer, {}};
    if (internal::is_bucket(*fs_)) {
      part.expected_bytes = options_.expected_bytes;
      if (options_.max_shard_bytes != 0) {
        part.expected_bytes = std::min(part.expected_bytes, options_.max_shard_bytes);
      } else {
        // With one data file its name is known already, which saves a copy.
        TFCKPT_ASSIGN_OR_RETURN(shard_count_, internal::unused_shard_count(*fs_, prefix_, 1));
        part.data_files = {internal::shard_path(prefix_, 0, shard_count_)};
      }
    }
    part_.emplace(*fs_, std::move(part));
    return absl::OkStatus();
  }

  bool inherited() const { return owner_.inherited(); }

  // Runs one public call. The first failure ends the writer and removes its files.
  static absl::Status run(Impl* impl, absl::FunctionRef<absl::Status()> call) {
    if (impl == nullptr) return absl::FailedPreconditionError("this writer has been moved from");
    if (impl->inherited()) {
      return absl::FailedPreconditionError(
          cat("a forked child cannot use its parent's writer of ", impl->prefix_));
    }
    if (!impl->status_.ok()) return impl->status_;
    impl->status_ = impl->interrupted_;
    absl::Status status = internal::unless_out_of_memory(call);
    impl->status_ = status;
    if (!status.ok()) {
      impl->part_.reset();
    } else if (!impl->part_) {
      impl->status_ = impl->finished_;
    }
    return status;
  }

  absl::Status add(absl::Span<const TensorView> views) {
    uint64_t total = 0;
    for (const TensorView& view : views) {
      TFCKPT_RETURN_IF_ERROR(admit(view));
      total += internal::stored_size(view);
    }
    internal::Progress progress(options_.transfer, total);
    std::vector<internal::ViewRef> batch;
    uint64_t end = part_->shard_size();
    for (const TensorView& view : views) {
      const uint64_t size = padded_size(view);
      if (overflows(end, size)) {
        TFCKPT_RETURN_IF_ERROR(part_->add(batch, progress));
        TFCKPT_RETURN_IF_ERROR(part_->end_shard());
        batch.clear();
        end = 0;
      }
      batch.emplace_back(view);
      end += size;
    }
    TFCKPT_RETURN_IF_ERROR(part_->add(batch, progress));
    progress.finish();
    return absl::OkStatus();
  }

  absl::Status add_streamed(const TensorView& header,
                            const std::function<absl::Status(absl::Span<uint8_t>)>& produce) {
    if (holds_strings(header.dtype) || !produce) {
      return absl::InvalidArgumentError(cat("streaming ", internal::quote(header.name),
                                            " needs a fixed-size dtype and a function"));
    }
    TFCKPT_RETURN_IF_ERROR(admit(header));
    if (overflows(part_->shard_size(), padded_size(header))) {
      TFCKPT_RETURN_IF_ERROR(part_->end_shard());
    }
    internal::Progress progress(options_.transfer, internal::byte_size(header));
    TFCKPT_RETURN_IF_ERROR(part_->add_streamed(header, produce, progress));
    progress.finish();
    return absl::OkStatus();
  }

  absl::Status finish() {
    // A data file that has its final name must not appear unless its index is to follow.
    const bool named = shard_count_ != 0;
    if (!named) TFCKPT_RETURN_IF_ERROR(part_->end_shard());
    TFCKPT_ASSIGN_OR_RETURN(const bool taken, internal::has_checkpoint(*fs_, prefix_));
    if (taken && !options_.overwrite) return prefix_taken(prefix_);
    if (!named) {
      TFCKPT_ASSIGN_OR_RETURN(shard_count_,
                              internal::unused_shard_count(*fs_, prefix_, part_->shard_count()));
    }
    TFCKPT_ASSIGN_OR_RETURN(internal::Part part, part_->finish());
    part_.reset();
    part.notes.metadata = options_.metadata;
    TFCKPT_ASSIGN_OR_RETURN(
        internal::StagedBundle bundle,
        internal::StagedBundle::stage(*fs_, prefix_, std::move(part), shard_count_));
    TFCKPT_RETURN_IF_ERROR(internal::sync_ancestors(*fs_, internal::directory_name(prefix_)));
    TFCKPT_RETURN_IF_ERROR(bundle.publish());
    // The new checkpoint stands, whatever becomes of an old one's or a killed writer's files.
    const absl::Status tidied = internal::delete_stray_shards(*fs_, prefix_);
    if (!tidied.ok()) internal::warn("wrote ", prefix_, ", but ", tidied.message());
    return absl::OkStatus();
  }

 private:
  // Slices share a name. Whether they fit together shows in finish().
  absl::Status admit(const TensorView& view) {
    TFCKPT_RETURN_IF_ERROR(internal::check_view(view));
    const auto [entry, is_new] = sliced_.try_emplace(view.name, view.box.has_value());
    if (is_new || (entry->second && view.box)) return absl::OkStatus();
    return absl::InvalidArgumentError(
        cat("tensor ", internal::quote(view.name), " was added to ", prefix_, " twice"));
  }

  uint64_t padded_size(const TensorView& view) const {
    return internal::round_up(internal::stored_size(view), options_.alignment);
  }

  bool overflows(uint64_t shard_size, uint64_t more) const {
    return options_.max_shard_bytes != 0 && shard_size != 0 && more != 0 &&
           shard_size + more > options_.max_shard_bytes;
  }

  const std::shared_ptr<FileSystem> fs_;
  const std::string prefix_;
  const WriterOptions options_;
  internal::OwningProcess owner_;
  const absl::Status interrupted_ =
      absl::AbortedError("an earlier call of this writer threw an exception, or is under way");
  const absl::Status finished_ =
      absl::FailedPreconditionError(cat(prefix_, " is finished already"));
  absl::Status status_;
  // How many data files the checkpoint has; 0 until that is known.
  int shard_count_ = 0;
  std::optional<internal::PartWriter> part_;
  internal::HashMap<std::string, bool> sliced_;
};

absl::StatusOr<CheckpointWriter> CheckpointWriter::open(PathView prefix,
                                                        const WriterOptions& options) try {
  const std::string name = internal::base_name(prefix);
  if (name.empty() || name == "." || name == ".." || internal::parse_checkpoint_file(name)) {
    return absl::InvalidArgumentError(
        cat(internal::quote(prefix), " names a directory or one file of a checkpoint; a prefix is ",
            "what the files' names start with, such as \"out/model\""));
  }
  TFCKPT_RETURN_IF_ERROR(internal::check_alignment(options.alignment));
  TFCKPT_RETURN_IF_ERROR(
      internal::annotate(internal::check_metadata(options.metadata), cat("cannot write ", prefix)));
  std::shared_ptr<FileSystem> fs = internal::file_system_for(prefix, options.file_system);
  TFCKPT_RETURN_IF_ERROR(internal::check_place_to_write(*fs, prefix));
  TFCKPT_ASSIGN_OR_RETURN(std::string absolute, fs->absolute(std::string(prefix)));
  TFCKPT_RETURN_IF_ERROR(internal::make_directories(*fs, internal::directory_name(absolute)));
  if (!options.overwrite) {
    TFCKPT_ASSIGN_OR_RETURN(const bool taken, internal::has_checkpoint(*fs, absolute));
    if (taken) return prefix_taken(std::string(prefix));
  }
  auto impl = std::make_unique<Impl>(std::move(fs), std::move(absolute), options);
  TFCKPT_RETURN_IF_ERROR(impl->start());
  return CheckpointWriter(std::move(impl));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

CheckpointWriter::CheckpointWriter(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
CheckpointWriter::CheckpointWriter(CheckpointWriter&& other) noexcept = default;
CheckpointWriter& CheckpointWriter::operator=(CheckpointWriter&& other) noexcept {
  CheckpointWriter taken(std::move(other));
  std::swap(impl_, taken.impl_);
  return *this;
}

CheckpointWriter::~CheckpointWriter() { internal::abandon_if_inherited(impl_); }

absl::Status CheckpointWriter::add(std::string_view name, const Tensor& tensor) try {
  return add(internal::view_of(std::string(name), tensor));
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status CheckpointWriter::add(const TensorView& view) try {
  return Impl::run(impl_.get(), [&] { return impl_->add({&view, 1}); });
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status CheckpointWriter::add(const Variables& variables) try {
  return Impl::run(impl_.get(), [&]() -> absl::Status {
    TFCKPT_ASSIGN_OR_RETURN(const auto listing, internal::VariableSet::of(variables)->list());
    return impl_->add(listing.views);
  });
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status CheckpointWriter::add_streamed(
    std::string_view name, DType dtype, const Shape& shape,
    const std::function<absl::Status(absl::Span<uint8_t> out)>& produce) try {
  TensorView header;
  header.name = name;
  header.dtype = dtype;
  header.shape = shape;
  header.data = &no_elements;
  return Impl::run(impl_.get(), [&] { return impl_->add_streamed(header, produce); });
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

absl::Status CheckpointWriter::finish() try {
  return Impl::run(impl_.get(), [&] { return impl_->finish(); });
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
