tfckpt_test(mirror LIBRARIES tfckpt_fault_support LABELS core threads SOURCES
  following_test.cc
  history_test.cc
  resuming_test.cc
)
# It is among the longest, so it starts early.
set_tests_properties(mirror PROPERTIES COST 50)
