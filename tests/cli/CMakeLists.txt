if(TARGET tfckpt_cli_core)
  tfckpt_test(cli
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
endif()
