tfckpt_test(os SOURCES cgroup_test.cc posix_test.cc LABELS core threads)
