tfckpt_require(CLI11 CLI11::CLI11 libcli11-dev
  "Or leave out the command with -DTFCKPT_BUILD_CLI=OFF.")

# All but main(), so that tests and fuzz targets can link it.
add_library(tfckpt_cli_core STATIC
  command_line.cc
  commands.cc
  completion.cc
  console.cc
  events_report.cc
  figures.cc
  json.cc
  man_page.cc
  metadata_report.cc
  name_tree.cc
  plot.cc
  progress.cc
  run.cc
  run_checkpoints.cc
  selection.cc
  table.cc
  tensor_list.cc
  usage.cc
  verdict.cc
  commands/annotate.cc
  commands/average.cc
  commands/copy.cc
  commands/diff.cc
  commands/events.cc
  commands/history.cc
  commands/inspect.cc
  commands/latest.cc
  commands/ls.cc
  commands/pin.cc
  commands/prune.cc
  commands/repair.cc
  commands/rewind.cc
  commands/show.cc
  commands/verify.cc
  rewrite/casts.cc
  rewrite/choice.cc
  rewrite/destination.cc
  rewrite/graph_update.cc
  rewrite/other_names.cc
  rewrite/rename_file.cc
  rewrite/renames.cc
  rewrite/replacement.cc
  rewrite/rewrite.cc
  rewrite/tied_weights.cc
  rewrite/transposes.cc
  values/compare.cc
  values/json_values.cc
  values/mean.cc
  values/slice.cc
  values/statistics.cc
  values/statistics_report.cc
)
tfckpt_own_code(tfckpt_cli_core)
target_link_libraries(tfckpt_cli_core
  PUBLIC tfckpt_internal
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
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
if(TFCKPT_HAVE_CLOUD)
  target_link_libraries(tfckpt_cli PRIVATE tfckpt_cloud_internal)
endif()
set_target_properties(tfckpt_cli PROPERTIES OUTPUT_NAME tfckpt PDB_NAME tfckpt_cli)
tfckpt_utf8_program(tfckpt_cli)
tfckpt_install_program(tfckpt_cli)

if(TFCKPT_INSTALL)
  set(share ${CMAKE_INSTALL_DATADIR})
  install(FILES shell/tfckpt.bash DESTINATION ${share}/bash-completion/completions RENAME tfckpt)
  install(FILES shell/tfckpt.fish DESTINATION ${share}/fish/vendor_completions.d)
  # Under /usr, Debian's zsh looks only in the second.
  install(FILES shell/_tfckpt DESTINATION ${share}/zsh/site-functions)
  install(FILES shell/_tfckpt DESTINATION ${share}/zsh/vendor-completions)

  # The command writes its own manual page, so a cross build has one only through an emulator.
  if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
    add_custom_command(TARGET tfckpt_cli POST_BUILD
      COMMAND tfckpt_cli --man > tfckpt.1
      BYPRODUCTS tfckpt.1
      VERBATIM)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tfckpt.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  endif()
endif()
