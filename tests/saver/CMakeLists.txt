tfckpt_test(saver
  SOURCES
    background_test.cc
    due_test.cc
    frozen_test.cc
    incremental_test.cc
    metadata_test.cc
    nan_guard_test.cc
    published_model_test.cc
    random_state_test.cc
    ranks_test.cc
    restorer_test.cc
    save_rule_test.cc
    saver_test.cc
    transform_without_rtti.cc
    transforms_test.cc
  LABELS core threads)
set_source_files_properties(transform_without_rtti.cc PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS $<IF:$<BOOL:${MSVC}>,/GR-,-fno-rtti>)
