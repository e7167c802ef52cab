// The Windows file system beside other programs, which use the system's calls directly.

#include <atomic>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <thread>

#include "base/buffer.h"
#include "io/files.h"
#include "os/file_access.h"
#include "os/windows/files.h"
#include "support/testing.h"

// These need <windows.h> first.
#include <sddl.h>
#include <winioctl.h>

namespace tfckpt::internal {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class WindowsFilesTest : public ::testing::Test {
 protected:
  static std::wstring wide(const std::string& path) {
    return os::system_path(path, os::NameUse::kFind).value();
  }

  // Opens a file as a virus scanner or fopen() does: nobody may rename or delete it meanwhile.
  static os::Handle hold(const std::string& path, DWORD sharing = FILE_SHARE_READ) {
    os::Handle held(
        CreateFileW(wide(path).c_str(), GENERIC_READ, sharing, nullptr, OPEN_EXISTING, 0, nullptr));
    EXPECT_TRUE(held) << path;
    return held;
  }

  // Gives what `call` does, while the file is held for the first part of it.
  template <typename Call>
  static absl::Status while_scanned(const std::string& path, Call call) {
    std::thread scanner([held = hold(path, 0)]() mutable {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      held.close();
    });
    absl::Status status = test::status_of(call());
    scanner.join();
    return status;
  }

  std::string file(const std::string& name, std::string_view contents) {
    EXPECT_OK(write_new_file(fs_, dir_ / name, contents));
    return dir_ / name;
  }
  std::string read(const std::string& path) { return read_file(fs_, path, 1000).value(); }
  std::vector<std::string> names() { return fs_.list(dir_.path()).value(); }
  bool is_really_empty() { return std::filesystem::is_empty(std::filesystem::u8path(dir_.path())); }

  test::TempDir dir_;
  FileSystem& fs_ = *posix_file_system();
};

TEST_F(WindowsFilesTest, ErrorsNameThePathAndTellTheirKindsApart) {
  const std::string path = file("file", "x");
  EXPECT_ERROR(fs_.open(dir_ / "none"), kNotFound, dir_ / "none");
  EXPECT_ERROR(fs_.stat(path + "/below"), kNotFound, "file/below");
  EXPECT_ERROR(fs_.stat(path + "/"), kNotFound, path);
  EXPECT_ERROR(fs_.list(dir_ / "none"), kNotFound, "list");
  EXPECT_ERROR(fs_.list(path), kNotFound, "list");
  EXPECT_ERROR(fs_.remove(dir_ / "none"), kNotFound, "remove");
  EXPECT_ERROR(fs_.rename(dir_ / "none", dir_ / "b"), kNotFound, dir_ / "none", dir_ / "b");
  EXPECT_ERROR(fs_.create(path), kAlreadyExists, path);
  EXPECT_ERROR(fs_.create(dir_.path()), kAlreadyExists, dir_.path());
  EXPECT_ERROR(fs_.make_directory(path), kAlreadyExists, path);
  EXPECT_ERROR(fs_.link(path, path), kAlreadyExists, path);
  EXPECT_ERROR(fs_.open(dir_.path()), kFailedPrecondition, "a directory");
  EXPECT_ERROR(fs_.remove(dir_.path()), kFailedPrecondition, dir_.path());
  ASSERT_OK(fs_.make_directory(dir_ / "folder"));
  EXPECT_ERROR(fs_.rename(path, dir_ / "folder"), kFailedPrecondition, "a directory");
  EXPECT_ERROR(os::os_error(ERROR_DISK_FULL, "write", "a"), kResourceExhausted, "free some space");
  // A share that is offline must not look like a run that has not begun.
  EXPECT_ERROR(os::os_error(ERROR_BAD_NETPATH, "open", "a"), kUnavailable, "cannot open a");
}

TEST_F(WindowsFilesTest, AReaderAndAMappingOutliveTheNameWhichIsFreeAtOnce) {
  const std::string path = file("data", "old");
  {
    ASSERT_OK_AND_ASSIGN(const auto reader, fs_.open(path));
    ASSERT_OK_AND_ASSIGN(const auto mapping, reader->map());
    ASSERT_OK(fs_.remove(path));
    EXPECT_ERROR(fs_.stat(path), kNotFound, path);
    EXPECT_THAT(names(), IsEmpty());
    EXPECT_EQ(read(file("data", "new")), "new");
    EXPECT_EQ(read_file(*reader, path, 10).value(), "old");
    EXPECT_EQ(std::memcmp(mapping.get(), "old", 3), 0);
    ASSERT_OK(fs_.remove(path));
  }
  EXPECT_THAT(names(), IsEmpty());
  EXPECT_TRUE(is_really_empty());
}

TEST_F(WindowsFilesTest, AListingDeletesWhatAKilledRemovalHadSetAside) {
  file(".tfckpt-removed-1-2", "weights");
  EXPECT_THAT(names(), IsEmpty());
  EXPECT_TRUE(is_really_empty());
}

TEST_F(WindowsFilesTest, EveryCallWaitsForAScanner) {
  const std::string a = file("a", "1");
  const std::string b = file("b", "2");
  EXPECT_OK(while_scanned(a, [&] { return fs_.open(a); }));
  EXPECT_OK(while_scanned(a, [&] { return fs_.lock(a); }));
  EXPECT_OK(while_scanned(a, [&] { return fs_.link(a, dir_ / "c"); }));
  EXPECT_OK(fs_.remove(dir_ / "c"));
  EXPECT_OK(while_scanned(b, [&] { return fs_.rename(a, b); }));
  EXPECT_OK(while_scanned(b, [&] { return fs_.rename(b, a); }));
  EXPECT_EQ(read(a), "1");
  EXPECT_OK(while_scanned(a, [&] { return fs_.remove(a); }));
  EXPECT_THAT(names(), IsEmpty());
}

TEST_F(WindowsFilesTest, TheWaitEndsAndTellsWhy) {
  const std::string path = file("held", "1");
  os::Handle held = hold(path);
  EXPECT_ERROR(fs_.remove(path), kUnavailable, path, "close the program that has it open");
  EXPECT_EQ(read(path), "1");

  // If each of these waited again, they would take half an hour.
  for (int i = 0; i < 1000; ++i) ASSERT_FALSE(fs_.remove(path).ok());
  held.close();
  EXPECT_OK(fs_.remove(path));
}

TEST_F(WindowsFilesTest, AFolderAboveThatAnotherProgramHoldsIsPassedOver) {
  ASSERT_OK(make_directories(fs_, dir_ / "above/run"));
  const os::Handle held =
      os::open_handle(wide(dir_ / "above"),
                      {GENERIC_READ, FILE_FLAG_BACKUP_SEMANTICS, OPEN_EXISTING, FILE_SHARE_READ});
  ASSERT_TRUE(held);
  EXPECT_OK(sync_ancestors(fs_, dir_ / "above/run"));
  EXPECT_ERROR(fs_.sync_directory(dir_ / "none"), kNotFound, "none");
}

TEST_F(WindowsFilesTest, OfARenameAndARemovalOfOneNameOnlyOneSucceeds) {
  const std::string ledger = file("ledger", "first");
  std::string expected = "first";
  for (int round = 0; round < 200; ++round) {
    const std::string proposal = file("proposal", std::to_string(round));
    std::atomic<int> ready{0};
    const auto start_together = [&] {
      for (++ready; ready < 2;) std::this_thread::yield();
    };
    absl::Status removed;
    std::thread rival([&] {
      start_together();
      removed = fs_.remove(proposal);
    });
    start_together();
    const absl::Status renamed = fs_.rename(proposal, ledger);
    rival.join();
    ASSERT_NE(renamed.ok(), removed.ok()) << renamed << removed;
    EXPECT_ERROR(renamed.ok() ? removed : renamed, kNotFound, proposal);
    if (renamed.ok()) expected = std::to_string(round);
    ASSERT_THAT(names(), ElementsAre("ledger"));
    ASSERT_EQ(read(ledger), expected);
  }
}

TEST_F(WindowsFilesTest, ReadOnlyFilesAreLockedReplacedAndRemoved) {
  for (const char* name : {"a", "b"}) {
    ASSERT_TRUE(SetFileAttributesW(wide(file(name, name)).c_str(), FILE_ATTRIBUTE_READONLY));
  }
  EXPECT_OK(fs_.lock(dir_ / "a"));
  ASSERT_OK(fs_.rename(dir_ / "a", dir_ / "b"));
  EXPECT_EQ(read(dir_ / "b"), "a");
  EXPECT_OK(fs_.remove(dir_ / "b"));
  EXPECT_TRUE(is_really_empty());
}

TEST_F(WindowsFilesTest, ALockStandsForANameInAFolderInAnyCase) {
  ASSERT_OK_AND_ASSIGN(auto lock, fs_.lock(dir_ / "é-lock"));
  for (const char* name : {"é-lock", "é-LOCK", "É-lock"}) {
    EXPECT_ERROR(fs_.lock(dir_ / name), kAborted, "locked already");
  }
  EXPECT_EQ(read(dir_ / "é-lock"), "");
  ASSERT_OK(fs_.make_directory(dir_ / "copy"));
  ASSERT_OK(fs_.link(dir_ / "é-lock", dir_ / "copy/é-lock"));
  EXPECT_OK(fs_.lock(dir_ / "copy/é-lock"));
  EXPECT_ERROR(fs_.lock(dir_ / "é-LOCK"), kAborted, "locked already");
  lock.reset();
  EXPECT_OK(fs_.lock(dir_ / "é-lock"));
}

TEST_F(WindowsFilesTest, HardLinksAreOneFileAndAllCanBeSynced) {
  const std::string a = file("a", "shared");
  ASSERT_OK(fs_.link(a, dir_ / "b"));
  const FileInfo info = fs_.stat(dir_ / "b").value();
  EXPECT_TRUE(is_same_file(info, fs_.stat(a).value()));
  EXPECT_FALSE(is_same_file(info, fs_.stat(file("c", "")).value()));
  EXPECT_EQ(info.links, 2U);
  EXPECT_NEAR(info.modified, static_cast<double>(std::time(nullptr)), 600);
  EXPECT_OK(fs_.open(a).value()->sync());
  EXPECT_OK(fs_.sync_directory(dir_.path()));
  EXPECT_OK(sync_ancestors(fs_, dir_.path()));
  ASSERT_OK(fs_.remove(a));
  EXPECT_EQ(read(dir_ / "b"), "shared");
}

TEST_F(WindowsFilesTest, BothKindsOfTransferReachPastFourGibibytes) {
  constexpr uint64_t kFar = uint64_t{5} << 30;
  const std::string path = dir_ / "large";
  ASSERT_OK_AND_ASSIGN(const auto out, fs_.create(path));
  {
    // NTFS would otherwise write zeros all the way there.
    const os::Handle same = os::open_handle(wide(path), {GENERIC_WRITE});
    DWORD ignored = 0;
    DeviceIoControl(same.get(), FSCTL_SET_SPARSE, nullptr, 0, nullptr, 0, &ignored, nullptr);
  }
  Buffer buffer;
  ASSERT_OK(buffer.grow_to(2 * kDirectIoAlignment));
  const absl::Span<uint8_t> pages(buffer.data(), 2 * kDirectIoAlignment);
  std::fill(pages.begin(), pages.end(), 'd');
  ASSERT_OK(out->reserve(kFar));
  ASSERT_EQ(out->write_direct(kFar, pages.first(kDirectIoAlignment)).value(), kDirectIoAlignment);
  ASSERT_EQ(out->write(kFar + kDirectIoAlignment, pages.first(3)).value(), 3U);
  ASSERT_OK(out->reserve(1));
  ASSERT_OK(out->sync());
  ASSERT_OK(out->close());

  ASSERT_OK_AND_ASSIGN(const auto in, fs_.open(path));
  const uint64_t size = kFar + kDirectIoAlignment + 3;
  EXPECT_EQ(in->info().size, size);
  EXPECT_EQ(read_bytes(*in, path, kFar - 1, 2).value(), std::string("\0d", 2));
  EXPECT_EQ(read_bytes(*in, path, kFar % (uint64_t{1} << 32), 1).value(), std::string(1, '\0'));
  EXPECT_EQ(in->read(size, pages).value(), 0U);
  std::fill(pages.begin(), pages.end(), 0);
  EXPECT_EQ(in->read_direct(kFar, pages).value(), kDirectIoAlignment + 3);
  EXPECT_EQ(pages[kDirectIoAlignment + 2], 'd');
  EXPECT_EQ(in->map().value().get()[size - 1], 'd');
}

TEST_F(WindowsFilesTest, AReplacementGetsTheAccessListOfTheOldFile) {
  const std::string secret = file("secret", "");
  PSECURITY_DESCRIPTOR read_only = nullptr;
  ASSERT_TRUE(ConvertStringSecurityDescriptorToSecurityDescriptorW(
      L"D:P(A;;FR;;;WD)(A;;FA;;;SY)", SDDL_REVISION_1, &read_only, nullptr));
  ASSERT_TRUE(SetFileSecurityW(wide(secret).c_str(), DACL_SECURITY_INFORMATION, read_only));
  LocalFree(read_only);
  const os::FileAccess access = os::file_access(secret).value();
  const std::string fresh = file("fresh", "");
  ASSERT_NE(os::file_access(fresh)->access_list, access.access_list);
  ASSERT_OK(os::set_file_access(fresh, access));
  EXPECT_EQ(os::file_access(fresh)->access_list, access.access_list);
}

}  // namespace
}  // namespace tfckpt::internal
