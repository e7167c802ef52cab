// write_stored_run DIR: makes the run that this release adds to tests/data/runs.
//
//   DIR/run     what a disk holds after a job that was rewound, went NaN, and was killed
//   DIR/bucket  the objects of its mirror, from which step 5 was pruned
//   DIR/export  the model at its last finite step

#include <filesystem>
#include <fstream>
#include <iostream>
#include <memory>
#include <optional>
#include <string>

#include "compatibility/stored_trainer_0_2.h"
#include "support/simulated_bucket.h"
#include "support/simulated_file_system.h"

namespace tfckpt::test {
namespace {

// The first job saves steps 1 to 9, and is rewound to 5. The second turns NaN at step 7, and is
// killed while it saves over the first one's step 8.
absl::Status run_jobs(const std::shared_ptr<SimulatedFileSystem>& disk, const std::string& mirror) {
  const DirectoryOptions on_disk{"checkpoint", disk};
  {
    StoredTrainer02 first("/run", mirror);
    first.options.file_system = disk;
    TFCKPT_RETURN_IF_ERROR(first.start());
    TFCKPT_RETURN_IF_ERROR(first.train_to(9));
    TFCKPT_RETURN_IF_ERROR(pin_checkpoint("/run/model.ckpt-5", on_disk));
    TFCKPT_RETURN_IF_ERROR(unpin_checkpoint("/run/model.ckpt-5", on_disk));
  }
  TFCKPT_RETURN_IF_ERROR(rewind_to_checkpoint("/run/model.ckpt-5", on_disk));

  StoredTrainer02 second("/run", mirror);
  second.options.file_system = disk;
  second.diverges_at = 7;
  TFCKPT_RETURN_IF_ERROR(second.start());
  TFCKPT_RETURN_IF_ERROR(second.train_to(6));
  TFCKPT_RETURN_IF_ERROR(second.export_to("/export"));
  disk->set_hook([&disk = *disk](const FileOperation& next) {
    if (next.kind == FileOperation::kRename && next.path == "/run/model.ckpt-8.index") {
      disk.stop_after(0);
    }
    return std::optional<Fault>();
  });
  const absl::Status killed = second.train_to(8);
  if (disk->stopped()) return absl::OkStatus();
  return absl::InternalError("the run never came to the kill: " + killed.ToString());
}

absl::Status keep(const std::filesystem::path& folder, std::string name,
                  const std::optional<std::string>& bytes) {
  // An event file's name ends with the host's.
  if (name.find("tfevents") != std::string::npos)
    name = name.substr(0, name.find('.', 20)) + ".host";
  std::filesystem::create_directories(folder);
  std::ofstream file(folder / name, std::ios::binary);
  if (bytes && file << *bytes << std::flush) return absl::OkStatus();
  return absl::InternalError("cannot write " + (folder / name).string());
}

absl::Status write_stored_run(const std::filesystem::path& out) {
  const auto disk = std::make_shared<SimulatedFileSystem>();
  const auto bucket = std::make_shared<SimulatedBucket>();
  const std::string mirror = bucket->connect("stored") + "/run";
  TFCKPT_RETURN_IF_ERROR(run_jobs(disk, mirror));
  PruneOptions pruning;
  pruning.max_to_keep = 1;
  pruning.keep_best = {{"accuracy", 1, Best::kHighest}};
  pruning.forget_rules = true;
  TFCKPT_RETURN_IF_ERROR(prune_checkpoints(mirror, pruning).status());
  for (const std::string folder : {"run", "export"}) {
    const std::string path = "/" + folder;
    const std::string within = path + "/";
    for (const std::string& name : disk->names(path))
      TFCKPT_RETURN_IF_ERROR(keep(out / folder, name, disk->get(within + name)));
  }
  for (const std::string& name : bucket->names("run/"))
    TFCKPT_RETURN_IF_ERROR(keep(out / "bucket", name, bucket->get("run/" + name)));
  return absl::OkStatus();
}

}  // namespace
}  // namespace tfckpt::test

int main(int argc, char** argv) {
  std::error_code error;
  if (argc != 2 || !std::filesystem::create_directories(argv[1], error)) {
    std::cerr << "usage: write_stored_run DIR, where DIR does not exist yet\n";
    return 2;
  }
  const absl::Status status = tfckpt::test::write_stored_run(argv[1]);
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
