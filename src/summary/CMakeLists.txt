tfckpt_room(
)
