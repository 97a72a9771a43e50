//! libomptarget.so.23.1

offload_openmp::release!(23, offload_openmp::Entry22, offload_openmp::kernel_language::Listed);
