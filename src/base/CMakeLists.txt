tfckpt_room(
  log.cc
  text.cc
)
