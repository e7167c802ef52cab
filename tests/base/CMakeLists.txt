tfckpt_test(base
  SOURCES buffer_test.cc crc32c_test.cc parallel_test.cc
  LABELS core threads)
