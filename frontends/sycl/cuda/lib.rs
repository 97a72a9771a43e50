//! libur_adapter_cuda.so.0.

offload_sycl::export_tables!(offload_sycl::Vendor::Nvidia);
