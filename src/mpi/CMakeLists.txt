tfckpt_component(mpi SOURCES communicator.cc group.cc sync_replicas_hook.cc LIBRARIES MPI::MPI_CXX)
