// How SavedModels and `.meta` files reach the disk. What they hold is in tests/conformance.

#include "tfckpt/saved_model.h"

#include <cerrno>
#include <string>
#include <vector>

#include "find/run_folder.h"

namespace tfckpt::test {
namespace {

class SavedModelTest : public RunFolder {
 protected:
  SavedModelTest() { variables.add("net/w", weights); }

  absl::Status export_to(const std::string& directory) const {
    SavedModelOptions options;
    options.file_system = fs;
    options.transfer.max_threads = 1;
    return export_saved_model(variables, directory, options);
  }

  void expect_whole(const std::string& directory) const {
    EXPECT_THAT(fs->get(directory + "/saved_model.pb").value_or(""), testing::HasSubstr("serve"));
    ASSERT_OK_AND_ASSIGN(const CheckpointReader reader, open(directory));
    ASSERT_OK_AND_ASSIGN(const Tensor tensor, reader.get_tensor("net/w"));
    EXPECT_EQ(tensor.to_vector<float>().value(), weights);
  }

  std::vector<float> weights = {1, 2, 3};
  Variables variables;
};

TEST_F(SavedModelTest, APowerCutLeavesAllOrNothingAndTheNextExportCleansUp) {
  for (int op = 0;; ++op) {
    SCOPED_TRACE(op);
    fs = std::make_shared<SimulatedFileSystem>();
    fs->stop_after(op);
    const bool acknowledged = export_to("/a/export/1").ok();
    const bool interrupted = fs->stopped();
    const SimulatedDisk disk = fs->disk();
    for (uint64_t seed = 0; seed < 12; ++seed) {
      fs = std::make_shared<SimulatedFileSystem>(FileSystemFeatures(), disk);
      fs->reboot(seed);
      if (!acknowledged && !fs->stat("/a/export/1").ok()) {
        ASSERT_OK(export_to("/a/export/1"));
      }
      expect_whole("/a/export/1");
      EXPECT_EQ(fs->names("/a/export"), std::vector<std::string>{"1"});
    }
    if (!interrupted) break;
  }
}

TEST_F(SavedModelTest, AFailedExportLeavesNoPart) {
  for (int op = 0;; ++op) {
    SCOPED_TRACE(op);
    fs = std::make_shared<SimulatedFileSystem>();
    fs->fail_after(op, ENOSPC);
    const absl::Status status = export_to("/model");
    if (fs->operations() <= op) break;
    if (!status.ok()) {
      EXPECT_ERROR(status, kResourceExhausted, "/model", "No space");
    }
    if (status.ok() || !fs->names("/").empty()) {
      EXPECT_EQ(fs->names("/"), std::vector<std::string>{"model"});
      expect_whole("/model");
    }
  }
}

TEST_F(SavedModelTest, TakesOnlyANewOrEmptyDirectory) {
  ASSERT_OK(fs->make_directory("/model"));
  EXPECT_OK(export_to("model/"));
  EXPECT_ERROR(export_to("/model"), kAlreadyExists, "/model");
  EXPECT_ERROR(export_to("/model/saved_model.pb"), kAlreadyExists);
  expect_whole("/model");
  for (const char* path : {"", "/", ".", "a/.."}) EXPECT_ERROR(export_to(path), kInvalidArgument);
  variables.add("net/w", weights);
  EXPECT_ERROR(export_to("/other"), kInvalidArgument, "\"net/w\"");
  EXPECT_EQ(fs->names("/"), std::vector<std::string>{"model"});
}

TEST_F(SavedModelTest, AMetaIsDurableAndNeverReplacesOne) {
  put_steps({1});
  ReaderOptions options;
  options.file_system = fs;
  ASSERT_OK(write_meta_graph("/run", options));
  const SimulatedDisk disk = fs->disk();
  for (uint64_t seed = 0; seed < 12; ++seed) {
    SimulatedFileSystem after({}, disk);
    after.reboot(seed);
    EXPECT_EQ(after.get("/run/m-1.meta").value_or(""), fs->get("/run/m-1.meta").value());
  }
  EXPECT_ERROR(write_meta_graph("/run/m-1", options), kAlreadyExists, "/run/m-1.meta");
}

}  // namespace
}  // namespace tfckpt::test
