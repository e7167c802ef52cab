// What CheckpointReader::open makes of the paths that people pass.

#include <string>

#include "find/run_folder.h"

namespace tfckpt::test {
namespace {

using ResolveTest = RunFolder;

TEST_F(ResolveTest, EveryFileOfARunLeadsToThePrefix) {
  put_steps({1, 2});
  put_state({"m-1"});
  put_state({"m-1"}, "/run/latest");
  fs->put("/run/m-1.meta", "a graph");
  for (const char* path : {"/run/m-1", "/run/m-1.index", "/run/m-1.data-00000-of-00001",
                           "/run/m-1.meta", "/run/checkpoint", "/run/latest", "/run", "/run/"}) {
    EXPECT_EQ(opened(path), "/run/m-1") << path;
  }
  EXPECT_EQ(opened("/run/m-2.meta"), "/run/m-2");
  EXPECT_EQ(log.text(), "");
}

TEST_F(ResolveTest, ASavedModelOrALoneModelOpensWithoutAWord) {
  put_checkpoint("/model/variables/variables");
  fs->put("/model/saved_model.pb", "a graph");
  for (const char* path : {"/model", "/model/saved_model.pb", "/model/variables"}) {
    EXPECT_EQ(opened(path), "/model/variables/variables") << path;
  }
  EXPECT_EQ(log.text(), "");
  erase_checkpoint("/model/variables/variables");
  EXPECT_ERROR(open("/model"), kNotFound, "SavedModel", "variables.index");
}

TEST_F(ResolveTest, APrefixWinsOverADirectoryOrAStateFileOfItsName) {
  put_checkpoint("/run/m");
  put_checkpoint("/run/m/inner");
  EXPECT_EQ(opened("/run/m"), "/run/m");
  EXPECT_EQ(opened("/run/m/"), "/run/m/inner");
  put_checkpoint("/run/checkpoint");
  put_state({"m"});
  EXPECT_EQ(opened("/run/checkpoint"), "/run/checkpoint");
}

TEST_F(ResolveTest, AGarbledStateFileStillLeadsToItsDirectory) {
  put_steps({9, 10});
  fs->put("/run/checkpoint", std::string(80, '\0'));
  EXPECT_EQ(opened("/run/checkpoint"), "/run/m-10");
  EXPECT_TRUE(warned("NUL"));
}

TEST_F(ResolveTest, AWrongPathListsWhatIsThere) {
  put_steps({9, 10});
  put_checkpoint("/run/other-11");
  EXPECT_ERROR(open("/run/m"), kNotFound, "/run/m.index", "\"m-10\", \"m-9\", \"other-11\"");
  EXPECT_ERROR(open("/run/m-*"), kNotFound, "literal");
  EXPECT_ERROR(open("/rnu/m-9"), kNotFound, "/rnu does not exist");
  EXPECT_ERROR(open("~/run/m-9"), kNotFound, "shell");
  EXPECT_ERROR(open("gs://bucket/m-9"), kNotFound, "URL");
  EXPECT_ERROR(open("/"), kNotFound, "checkpoints in \"/run\"");
  EXPECT_ERROR(open(""), kInvalidArgument, "empty");
}

TEST_F(ResolveTest, SaysWhichFileADownloadLacksOrHasMisnamed) {
  const std::string data = std::string("/run/m") + kData;
  fs->put(data, "");
  for (const std::string& path : {data, std::string("/run/m"), std::string("/run")}) {
    EXPECT_ERROR(open(path), kNotFound, "\"m.index\"", "download");
  }
  fs->put("/run/m.index.crdownload", fixture("basic/model.index"));
  EXPECT_ERROR(open("/run"), kNotFound, "\"m.index.crdownload\"");
  EXPECT_ERROR(open("/run/m.index.crdownload"), kDataLoss,
               "index of a checkpoint under another name");
  fs->put("/run/m (1).index", fixture("basic/model.index"));
  EXPECT_ERROR(open("/run/m"), kNotFound, "\"m (1).index\"", "renamed");
  fs->put(data + ".part", "\x01\x02");
  EXPECT_ERROR(open(data + ".part"), kDataLoss, "data file", "downloading");
}

TEST_F(ResolveTest, SaysWhatAForeignFileIs) {
  fs->put("/run/weights.h5", "\x89HDF\r\n\x1A\n");
  fs->put("/run/model.zip", "PK\x03\x04");
  EXPECT_ERROR(open("/run/weights.h5"), kDataLoss, "/run/weights.h5", "HDF5");
  EXPECT_ERROR(open("/run/model.zip"), kDataLoss, "/run/model.zip", "zip archive");
  EXPECT_ERROR(open("/run"), kNotFound, "\"model.zip\" may need unpacking", "\"weights.h5\"");
  put_checkpoint("/run/m");
  fs->put("/run/m.index", "<!DOCTYPE html>");
  EXPECT_ERROR(open("/run"), kDataLoss, "/run/m.index", "HTML");
}

}  // namespace
}  // namespace tfckpt::test
