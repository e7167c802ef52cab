tfckpt_test(bundle
  SOURCES damage_test.cc frozen_test.cc reader_test.cc slices_test.cc writer_test.cc
  LABELS core threads)
