# Finding checkpoints, V1, object graphs and SavedModels.
tfckpt_test(find
  SOURCES
    file_names_test.cc
    latest_test.cc
    name_order_test.cc
    object_graph_test.cc
    resolve_test.cc
    saved_model_test.cc
    spelling_test.cc
    v1_test.cc
  LABELS core)
