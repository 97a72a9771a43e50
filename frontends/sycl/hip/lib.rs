//! libur_adapter_hip.so.0.

offload_sycl::export_tables!(offload_sycl::Vendor::Amd);
