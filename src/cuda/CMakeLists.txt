tfckpt_component(cuda
  SOURCES context.cc lane.cc runtime.cc snapshot_pool.cc source.cc
  LIBRARIES CUDA::cudart_static)
