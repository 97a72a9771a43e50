// What devices say of themselves, and of what they lack.

CASE(properties) {
  namespace is = info::device;
  device d = gpus()[0];
  CHECK(d.is_gpu() && d.get_info<is::is_available>() && d.get_info<is::address_bits>() == 64);
  CHECK(d.get_info<is::vendor_id>() == (is_nvidia() ? 0x10de : 0x1002));
  CHECK(d.get_info<is::max_work_group_size>() == 1024);
  CHECK(d.get_info<is::max_work_item_sizes<3>>()[0] == (is_nvidia() ? 64 : 1024));
  size_t lanes = d.get_info<is::sub_group_sizes>().at(0);
  CHECK((lanes == 32 || lanes == 64) && d.get_info<is::max_num_sub_groups>() == 1024 / lanes);
  CHECK(d.get_info<is::local_mem_size>() >= 64 << 10 && d.get_info<is::max_compute_units>() >= 4);
  CHECK(d.get_info<is::mem_base_addr_align>() == 2048);
  CHECK(d.get_info<is::single_fp_config>().size() == 7 && !d.get_info<is::half_fp_config>().empty());
  CHECK(d.get_info<is::atomic_memory_order_capabilities>().size() == 5);
  CHECK(d.get_info<is::atomic_fence_scope_capabilities>().size() == 5);
  CHECK(d.get_info<is::partition_properties>().empty() && d.get_info<is::image2d_max_width>() == 0);
  for (aspect has : {aspect::fp16, aspect::fp64, aspect::atomic64, aspect::queue_profiling,
                     aspect::usm_device_allocations, aspect::usm_host_allocations,
                     aspect::usm_shared_allocations, aspect::ext_oneapi_graph})
    CHECK(d.has(has));
  // On an H200 with PCIe, both kinds lose updates that race with the host's.
  CHECK(d.has(aspect::usm_atomic_shared_allocations) == d.has(aspect::usm_atomic_host_allocations));
  // It asks for every aspect, so none of those queries may fail.
  CHECK(d.get_info<is::aspects>().size() > 12);
  using experimental::architecture;
  auto built_for = is_nvidia() ? architecture::nvidia_gpu_sm_90 : architecture::amd_gpu_gfx1100;
  CHECK(d.get_info<experimental::info::device::architecture>() == built_for);
  size_t free = d.get_info<ext::intel::info::device::free_memory>();
  CHECK(0 < free && free <= d.get_info<is::global_mem_size>());
  CHECK(d.get_info<ext::intel::info::device::pci_address>().size() == 12);
}

CASE(missing_features_throw) {
  queue q = unordered();
  device d = q.get_device();
  for (aspect lacks : {aspect::image, aspect::ext_oneapi_bindless_images,
                       aspect::ext_oneapi_virtual_mem, aspect::usm_system_allocations})
    CHECK(!d.has(lacks));
  CHECK(throws(errc::feature_not_supported, "", [&] {
    experimental::reserve_virtual_mem(1 << 21, q.get_context());
  }));
  CHECK(throws(errc::feature_not_supported, "", [&] {
    d.create_sub_devices<info::partition_property::partition_equally>(2);
  }));
  CHECK(throws(errc::memory_allocation, "UNSUPPORTED_FEATURE", [&] {
    experimental::alloc_image_mem({{8, 8}, 1, image_channel_type::fp32}, q);
  }));
}
