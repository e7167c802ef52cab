tfckpt_test(train
  SOURCES
    trainer.cc
    session_test.cc
    saving_test.cc
    signals_test.cc
    ranks_test.cc
    hooks_test.cc
    validation_test.cc
    export_test.cc
    graph_dump_test.cc
    traces.cc
    session_traces_test.cc
    hook_traces_test.cc
    monitor_traces_test.cc
  LIBRARIES nlohmann_json::nlohmann_json
  LABELS core threads
)
