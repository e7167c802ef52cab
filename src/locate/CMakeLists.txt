tfckpt_room(
  checkpoint_state.cc
  find.cc
  find_latest.cc
  hints.cc
  open_path.cc
  resolve_prefix.cc
)
