tfckpt_test(format
  SOURCES
    boxes_test.cc
    bundle_index_test.cc
    message_test.cc
    sniff_test.cc
    state_file_test.cc
    string_coding_test.cc
    table_test.cc
  LABELS core)
