tfckpt_test(store SOURCES history_test.cc ledger_test.cc retention_test.cc LABELS core)
