//! libomptarget.so.22.1

offload_openmp::release!(22, offload_openmp::Entry22, offload_openmp::kernel_language::Packed);
