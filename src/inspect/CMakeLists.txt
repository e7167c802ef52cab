tfckpt_sources(
  decimal.cc
  element_format.cc
  float_format.cc
  inspect.cc
  layout.cc
  print_tensor.cc
)
