tfckpt_test(bundle
  SOURCES damage_test.cc reader_test.cc row_plan_test.cc slices_test.cc writer_test.cc
  LABELS core threads)
