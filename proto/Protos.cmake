# Compiles the messages into the library, as "tfckpt/<name>.pb.h".

set(tfckpt_protos
  checkpoint_state
  events
  meta_graph
  object_graph
)

set(tfckpt_generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${tfckpt_generated})
target_include_directories(tfckpt SYSTEM PRIVATE ${tfckpt_generated})
foreach(name IN LISTS tfckpt_protos)
  set(input ${PROJECT_SOURCE_DIR}/proto/tfckpt/${name}.proto)
  set(output ${tfckpt_generated}/tfckpt/${name}.pb)
  add_custom_command(
    OUTPUT ${output}.cc ${output}.h
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/proto --cpp_out ${tfckpt_generated} ${input}
    DEPENDS ${input}
    COMMENT "Generating ${name}.pb.cc"
    VERBATIM)
  target_sources(tfckpt PRIVATE ${output}.cc ${output}.h)
  # Generated code is not held to this project's warnings.
  set_source_files_properties(${output}.cc PROPERTIES COMPILE_OPTIONS -w)
endforeach()
