set(or_else "Or leave out the command with -DTFCKPT_BUILD_CLI=OFF.")
tfckpt_require(CLI11 CLI11::CLI11 libcli11-dev ${or_else})
tfckpt_require(nlohmann_json nlohmann_json::nlohmann_json nlohmann-json3-dev ${or_else})

# All but main(), so that tests and fuzz targets can link it.
add_library(tfckpt_cli_core STATIC
  command_line.cc
  commands.cc
  console.cc
  events_command.cc
  events_report.cc
  json.cc
  plot.cc
  run.cc
  table.cc
  text.cc
  usage.cc
)
tfckpt_own_code(tfckpt_cli_core)
target_include_directories(tfckpt_cli_core PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(tfckpt_cli_core
  PUBLIC tfckpt::tfckpt
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json ZLIB::ZLIB)
set_target_properties(tfckpt_cli_core PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
# These two are slow to compile and seldom change.
set_source_files_properties(command_line.cc json.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(tfckpt_cli main.cc)
tfckpt_own_code(tfckpt_cli)
target_link_libraries(tfckpt_cli PRIVATE tfckpt_cli_core)
set_target_properties(tfckpt_cli PROPERTIES OUTPUT_NAME tfckpt)
tfckpt_install_program(tfckpt_cli)
