tfckpt_room(
  checkpoint_writer.cc
  graphs.cc
  meta_file.cc
  removal.cc
  saved_model.cc
  staged_bundle.cc
)
