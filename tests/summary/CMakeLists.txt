tfckpt_test(summary
  SOURCES event_reader_test.cc graph_test.cc resume_test.cc summary_test.cc
          summary_writer_faults_test.cc summary_writer_test.cc
  LIBRARIES ZLIB::ZLIB
  LABELS core threads)

if(TARGET tfckpt_cli_core)
  tfckpt_test(events_command EXTRA SOURCES events_command_test.cc LIBRARIES tfckpt_cli_core LABELS core)
endif()

# tests/conformance/test_events.py writes through this.
if(NOT WIN32)
  add_executable(events_driver events_driver.cc)
  tfckpt_own_code(events_driver)
  target_link_libraries(events_driver PRIVATE tfckpt::tfckpt)
endif()
