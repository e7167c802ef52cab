if(TARGET tfckpt_cli_core)
  tfckpt_test(cli EXTRA
    SOURCES
      command_line_test.cc
      copy_test.cc
      formats_test.cc
      history_test.cc
      model_folder_test.cc
      replace_test.cc
      reports_test.cc
      verify_test.cc
    LIBRARIES tfckpt_cli_core
    LABELS core)
  set_target_properties(cli_test PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
  if(NOT WIN32)
    target_sources(cli_test PRIVATE replace_posix_test.cc)
  endif()
endif()
