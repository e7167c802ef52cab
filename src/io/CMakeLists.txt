tfckpt_room(
  chunked_reader.cc
  chunked_writer.cc
  chunked_writer_rows.cc
  chunks.cc
  files.cc
  local_file_system.cc
)
