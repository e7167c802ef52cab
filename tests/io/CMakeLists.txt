tfckpt_test(io
  SOURCES chunked_test.cc files_test.cc in_order_test.cc
  LABELS core threads)
