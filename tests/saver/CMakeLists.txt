tfckpt_test(saver
  SOURCES
    background_test.cc
    due_test.cc
    frozen_test.cc
    incremental_test.cc
    metadata_test.cc
    nan_guard_test.cc
    published_model_test.cc
    ranks_test.cc
    restorer_test.cc
    save_rule_test.cc
    saver_test.cc
    transforms_test.cc
  LABELS core threads)
