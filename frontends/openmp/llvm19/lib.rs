//! libomptarget.so.19.1

offload_openmp::release!(19, offload_openmp::Entry19);
