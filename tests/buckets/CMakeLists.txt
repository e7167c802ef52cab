# Everything that takes a path, given a URL. The commit of a run is in faults/.
tfckpt_test(buckets EXTRA
  SOURCES reading_test.cc writing_test.cc
  LIBRARIES tfckpt_fault_support
  LABELS core threads)
if(TARGET tfckpt_cli_core)
  target_sources(buckets_test PRIVATE commands_test.cc)
  target_link_libraries(buckets_test PRIVATE tfckpt_cli_core)
endif()
if(TFCKPT_HAVE_CLOUD)
  target_sources(buckets_test PRIVATE clouds_test.cc)
  target_link_libraries(buckets_test PRIVATE tfckpt_fake_cloud)
endif()
