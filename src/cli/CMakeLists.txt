set(or_else "Or leave out the command with -DTFCKPT_BUILD_CLI=OFF.")
tfckpt_require(CLI11 CLI11::CLI11 libcli11-dev ${or_else})
tfckpt_require(nlohmann_json nlohmann_json::nlohmann_json nlohmann-json3-dev ${or_else})

# All but main(), so that tests and fuzz targets can link it.
add_library(tfckpt_cli_core STATIC
  command_line.cc
  commands.cc
  console.cc
  events_report.cc
  figures.cc
  interrupts.cc
  json.cc
  name_tree.cc
  plot.cc
  progress.cc
  run.cc
  selection.cc
  table.cc
  usage.cc
  verdict.cc
  commands/average.cc
  commands/copy.cc
  commands/diff.cc
  commands/events.cc
  commands/history.cc
  commands/inspect.cc
  commands/latest.cc
  commands/ls.cc
  commands/pin.cc
  commands/repair.cc
  commands/show.cc
  commands/verify.cc
  files/fortran_order.cc
  files/input_file.cc
  files/npy_header.cc
  files/npz_reader.cc
  files/npz_writer.cc
  files/output_file.cc
  files/safetensors.cc
  files/safetensors_header.cc
  files/streams.cc
  files/tensor_file.cc
  files/zip_directory.cc
  files/zip_member.cc
  files/zip_writer.cc
  rewrite/casts.cc
  rewrite/destination.cc
  rewrite/graph_update.cc
  rewrite/optimizer_state.cc
  rewrite/rename_file.cc
  rewrite/renames.cc
  rewrite/rewrite.cc
  values/compare.cc
  values/json_values.cc
  values/mean.cc
  values/numbers.cc
  values/slice.cc
  values/statistics.cc
  values/statistics_report.cc
)
tfckpt_own_code(tfckpt_cli_core)
target_link_libraries(tfckpt_cli_core
  PUBLIC tfckpt_internal
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json ZLIB::ZLIB)
# A unity build compiles each folder as one file, as it does for the library.
set_target_properties(tfckpt_cli_core PROPERTIES UNITY_BUILD_MODE GROUP)
get_target_property(sources tfckpt_cli_core SOURCES)
foreach(source IN LISTS sources)
  get_filename_component(folder ${source} DIRECTORY)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP cli_${folder})
endforeach()
# These two are slow to compile and seldom change.
set_source_files_properties(command_line.cc json.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(tfckpt_cli main.cc)
tfckpt_own_code(tfckpt_cli)
target_link_libraries(tfckpt_cli PRIVATE tfckpt_cli_core)
set_target_properties(tfckpt_cli PROPERTIES OUTPUT_NAME tfckpt)
tfckpt_install_program(tfckpt_cli)
