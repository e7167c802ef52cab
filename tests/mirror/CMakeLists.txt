tfckpt_test(mirror LIBRARIES tfckpt_fault_support LABELS core threads SOURCES
  following_test.cc
  history_test.cc
  resuming_test.cc
)
