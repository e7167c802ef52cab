tfckpt_test(io
  SOURCES chunked_test.cc files_test.cc
  LABELS core threads)
