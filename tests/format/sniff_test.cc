#include "format/sniff.h"

#include <map>
#include <string>

#include "support/testing.h"

namespace tfckpt::test {
namespace {

TEST(SniffTest, SaysWhatAFileIsAndWhatToDo) {
  using namespace std::string_literals;
  const std::map<std::string, std::string> cases = {
      {"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "git lfs pull"},
      {"/annex/objects/SHA256E-s1--ab.index\n", "git annex get"},
      {"\xEF\xBB\xBF\n\n<!DOCTYPE html>\n<html>", "HTML page"},
      {"<!-- a comment --><HTML lang=en>", "download it again"},
      {"<?xml version='1.0'?><Error><Code>AccessDenied", "XML"},
      {"\x89HDF\r\n\x1A\n\0\0"s, "HDF5"},
      {"PK\x03\x04\x14\0"s, "zip archive"},
      {"\x1F\x8B\x08", "gzip"},
      {std::string(257, 'n') + "ustar", "tar archive"},
      {"\x48\0\0\0\0\0\0\0{\"w\":{\"dtype\""s, "safetensors"},
      {"\x80\x02\x8A\x0A", "pickle"},
      {"\x1C\0\0\0TFL3"s, "Lite"},
      {"", "empty"},
      {std::string(80, '\0'), "NUL"},
      {"404: Not Found\nmore", "\"404: Not Found\""},
      {file_contents(data_path("events/tf1/events.out.tfevents.1798179295.host")), "event file"},
  };
  for (const auto& [start, what] : cases) {
    EXPECT_THAT(internal::describe_foreign_file(start).value_or(""), testing::HasSubstr(what));
  }
}

TEST(SniffTest, DoesNotMistakeTheStartOfATableOrTensorData) {
  for (const char* name : {"basic/model.index", "index_snappy/model.index", "v1_single/model"}) {
    const std::string table = file_contents(data_path(std::string("tensorflow/") + name));
    EXPECT_FALSE(internal::describe_foreign_file(table.substr(0, table.size() / 2))) << name;
  }
  for (const std::string& data :
       {std::string(), std::string(99, '\0'), std::string("\x1F\x8B text")}) {
    EXPECT_FALSE(internal::describe_foreign_shard(data));
  }
}

}  // namespace
}  // namespace tfckpt::test
