# docs/durability.md says what these prove.

# The sweeps spend their time here, so unlike test code it is optimised.
add_library(tfckpt_fault_support STATIC crash_sweep.cc scenarios.cc survey.cc trainer.cc)
tfckpt_own_code(tfckpt_fault_support)
target_link_libraries(tfckpt_fault_support PUBLIC tfckpt_test_support)

# On the simulated file system. One binary serves two tests, since TSan has nothing to find
# in the sweeps of a save that starts no thread.
tfckpt_test(faults LIBRARIES tfckpt_fault_support LABELS core SOURCES
  error_test.cc
  evaluator_test.cc
  model_export_test.cc
  model_test.cc
  power_cut_test.cc
  simulation_test.cc
)
# The longest suite runs as two halves, and they start first.
add_test(NAME faults_rest COMMAND faults_test --gtest_brief=1)
set_tests_properties(faults PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=0")
set_tests_properties(faults_rest PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=1")
set_tests_properties(faults faults_rest PROPERTIES LABELS "core;library" COST 100)
add_test(NAME faults_threads COMMAND faults_test --gtest_brief=1
  "--gtest_filter=*ALarge*:*NoFeature*:*AnyOperationMayFail/Overlapped:ModelTest.*:EvaluatorTest.Many*")
set_tests_properties(faults_threads PROPERTIES LABELS threads)
add_dependencies(tests_threads faults_test)

tfckpt_test(faults_mishaps LIBRARIES tfckpt_fault_support LABELS core SOURCES
  changed_job_test.cc
  damaged_files_test.cc
  moved_folder_test.cc
  one_latest_test.cc
  resuming_test.cc
  wrong_place_test.cc
)

tfckpt_test(faults_bucket LIBRARIES tfckpt_fault_support LABELS core SOURCES
  bucket_commit_test.cc
  bucket_mishap_test.cc
  bucket_run_test.cc
)
set_tests_properties(faults_bucket PROPERTIES COST 90)
add_test(NAME faults_bucket_threads COMMAND faults_bucket_test --gtest_brief=1 --gtest_filter=*BucketRun*)
set_tests_properties(faults_bucket_threads PROPERTIES LABELS threads)
add_dependencies(tests_threads faults_bucket_test)

tfckpt_test(faults_system LIBRARIES tfckpt_fault_support LABELS core SOURCES kill_test.cc)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_sources(faults_system_test PRIVATE
    limits_test.cc
    mounts_test.cc
    system_calls.cc
    system_test.cc
  )
  foreach(call open fcntl pread pwrite fsync fallocate rename linkat)
    target_link_options(faults_system_test PRIVATE LINKER:--wrap=${call})
  endforeach()

  tfckpt_test(faults_scale SOURCES scale_test.cc LABELS full)
  set_tests_properties(faults_scale PROPERTIES RUN_SERIAL ON)
endif()

foreach(name faults faults_mishaps faults_bucket faults_system)
  add_test(NAME ${name}_exhaustive COMMAND ${name}_test)
  set_tests_properties(${name}_exhaustive PROPERTIES
    LABELS full ENVIRONMENT TFCKPT_EXHAUSTIVE=1 TIMEOUT 7200)
endforeach()
