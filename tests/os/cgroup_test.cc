#include "os/posix/cgroup.h"

#include "io/files.h"
#include "io/path.h"
#include "support/testing.h"

namespace tfckpt::internal {
namespace {

using os::core_quota;
using os::memory_headroom;

class CgroupTest : public ::testing::Test {
 protected:
  void put(const std::string& path, std::string_view contents) {
    ASSERT_OK(make_directories(*posix_file_system(), directory_name(root_ / path)));
    test::set_file_contents(root_ / path, contents);
  }

  test::TempDir root_;
};

TEST_F(CgroupTest, NoFilesMeanNoLimits) {
  EXPECT_EQ(core_quota(root_.path()), std::nullopt);
  EXPECT_EQ(memory_headroom(root_.path()), std::nullopt);
}

TEST_F(CgroupTest, TakesTheTightestAncestorUnderVersion2) {
  put("proc/self/cgroup", "0::/job/task\n");
  put("proc/meminfo", "MemTotal: 900 kB\nMemAvailable: 800 kB\n");
  EXPECT_EQ(memory_headroom(root_.path()), 800U * 1024);
  put("sys/fs/cgroup/job/task/cpu.max", "max 100000\n");
  put("sys/fs/cgroup/job/task/memory.max", "max\n");
  put("sys/fs/cgroup/job/cpu.max", "250000 100000\n");
  put("sys/fs/cgroup/job/memory.max", "5000\n");
  put("sys/fs/cgroup/job/memory.current", "4000\n");
  put("sys/fs/cgroup/job/memory.stat", "anon 3700\ninactive_file 200\nactive_file 100\n");
  EXPECT_EQ(core_quota(root_.path()), 2.5);
  EXPECT_EQ(memory_headroom(root_.path()), 1300U);
}

TEST_F(CgroupTest, FindsAContainersOwnGroupUnderVersion1) {
  put("proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/abc\n3:memory:/docker/abc\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(core_quota(root_.path()), std::nullopt);
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
  put("sys/fs/cgroup/memory/memory.usage_in_bytes", "6000\n");
  EXPECT_EQ(core_quota(root_.path()), 0.5);
  EXPECT_EQ(memory_headroom(root_.path()), 0U);
}

}  // namespace
}  // namespace tfckpt::internal
