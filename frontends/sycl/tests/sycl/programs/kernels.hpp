// What kernels can use.

#include <cassert>

// Each work-item writes its place from its ids, and the last one the group's size.
struct Places {
  int *out;
  id<3> origin;
  void operator()(item<3> it) const {
    id<3> at = it.get_id() - origin;
    range<3> all = it.get_range();
    size_t index = (at[0] * all[1] + at[1]) * all[2] + at[2];
    out[index] = it[0] * 10000 + it[1] * 100 + it[2];
    if (index == 0)
      out[all.size()] = oneapi::this_work_item::get_work_group<3>().get_local_linear_range();
  }
};

CASE(ranges_and_offsets) {
  queue q = ordered();
  for (range<3> all : {range(1, 1, 1), range(3, 5, 7), range(1, 96, 3), range(2, 32, 64)})
    for (id<3> origin : {id(0, 0, 0), id(2, 0, 9)}) {
      int *out = zeros(q, all.size() + 1);
      q.submit([&](handler &h) { h.parallel_for(all, origin, Places{out, origin}); }).wait();
      CHECK_EACH(i, all.size(),
                 out[i] == (i / all[2] / all[1] + origin[0]) * 10000 + i / all[2] % all[1] * 100 +
                               i % all[2] + origin[2]);
      // A group fills its sub-groups, unless the whole range is too small for that.
      int group = out[all.size()];
      CHECK(all.size() % 32 ? group >= std::min<int>(all.size(), 21) : group % 32 == 0);
    }
}

// Reverses each group's values through two local arrays of different alignments.
struct Reverse {
  int *out;
  local_accessor<char> digits;
  local_accessor<double2> pairs;
  void operator()(nd_item<1> it) const {
    size_t own = it.get_local_id(0), other = it.get_local_range(0) - 1 - own;
    digits[own % 3] = own % 3;
    pairs[pairs.size() - 1 - own] = double2(it.get_global_id(0), 1);
    group_barrier(it.get_group());
    double2 pair = pairs[pairs.size() - 1 - other];
    out[it.get_global_id(0)] = pair.x() + pair.y() + 1000 * digits[2];
  }
};

static event reverse(queue q, int *out, nd_range<1> shape, size_t pairs) {
  return q.submit([&](handler &h) { h.parallel_for(shape, Reverse{out, {3, h}, {pairs, h}}); });
}

CASE(local_accessors) {
  queue q = ordered();
  int *out = zeros(q, 128);
  size_t most = q.get_device().get_info<info::device::local_mem_size>();
  for (size_t pairs : {size_t(64), most / 16 - 8, size_t(65)}) {
    q.fill(out, 0, 128);
    reverse(q, out, {128, 64}, pairs).wait();
    CHECK_EACH(i, 128, out[i] == 2001 + i / 64 * 64 + 63 - i % 64);
  }
}

CASE(bad_launches_throw) {
  queue q = ordered();
  int *out = zeros(q, 1);
  CHECK(throws(errc::nd_range, "Non-uniform", [&] { reverse(q, out, {100, 64}, 64); }));
  CHECK(throws(errc::nd_range, "1024", [&] { reverse(q, out, {2048, 2048}, 64); }));
  CHECK(throws(errc::runtime, "local memory", [&] { reverse(q, out, {64, 64}, 1 << 20); }));
  q.parallel_for(0, Step{out, 1});
  q.parallel_for(1, Step{out, 2}).wait();
  CHECK(*out == 2);
}

CASE(groups_and_atomics) {
  queue q = ordered();
  int *out = zeros(q, 3 * 128 + 2, usm::alloc::device), *seen = zeros(q, 3 * 128 + 2);
  auto kernel = [=](nd_item<1> it) [[sycl::reqd_work_group_size(64)]] {
    int i = it.get_global_id(0);
    auto lanes = it.get_sub_group();
    out[i] = reduce_over_group(it.get_group(), i, plus<>());
    out[128 + i] = inclusive_scan_over_group(lanes, 1, plus<>());
    out[256 + i] = permute_group_by_xor(lanes, i, 1);
    atomic_ref<int, memory_order::relaxed, memory_scope::device>(out[384]) += i;
    out[385] = lanes.get_local_linear_range();
  };
  q.parallel_for(nd_range<1>(128, 64), kernel);
  q.copy(out, seen, 386).wait();
  CHECK(seen[384] == 127 * 64 && seen[385] == q.get_device().get_info<info::device::sub_group_sizes>()[0]);
  CHECK_EACH(i, 128, seen[i] == 63 * 32 + i / 64 * 64 * 64);
  CHECK_EACH(i, 128, seen[128 + i] == i % seen[385] + 1 && seen[256 + i] == (i ^ 1));
  CHECK(throws(errc::nd_range, "required", [&] { q.parallel_for(nd_range<1>(128, 32), kernel); }));
}

CASE(reductions) {
  queue q = unordered();
  int *sum = zeros(q, 1, usm::alloc::shared);
  for (int turn = 1; turn < 3; turn++) {
    q.parallel_for(range(5000), reduction(sum, plus<>()), [](id<1> i, auto &all) { all += i; });
    q.wait();
    CHECK(*sum == turn * 4999 * 2500);
  }
}

experimental::device_global<int[4]> table;
static experimental::device_global<int> hidden;

// Each launch makes libsycl look at the events of the globals' first values again.
CASE(device_globals) {
  for (device d : gpus()) {
    queue q(d, property::queue::in_order());
    int values[4] = {1, 2, 3, 4}, count = 10;
    q.copy(values, table);
    q.memcpy(hidden, &count);
    for (int turn = 0; turn < 20; turn++)
      q.single_task([] { table[3] += ++hidden.get(); });
    q.copy(table, values);
    q.memcpy(&count, hidden).wait();
    CHECK(count == 30 && values[0] == 1 && values[3] == 4 + 410);
  }
}

using InImage = decltype(experimental::properties(experimental::device_image_scope));
experimental::device_global<double, InImage> total;

// libsycl copies to the program's first image, which is NVIDIA's for the kernels that use `double`.
CASE(cuda_globals_of_an_image) {
  queue q = ordered();
  double value = 1.5;
  for (int turn = 0; turn < 2; turn++) {
    q.memcpy(total, &value);
    q.single_task([] { total.get() *= 3; });
    q.memcpy(&value, total).wait();
  }
  CHECK(value == 13.5);
}

constexpr specialization_id<int> factor(3);

struct Scale {
  int *out;
  void operator()(kernel_handler h) const { *out *= h.get_specialization_constant<factor>(); }
};

CASE(specialization_constants_and_bundles) {
  queue q = ordered(), other(gpus().back());
  int *out = zeros(q, 1);
  *out = 1;
  q.submit([&](handler &h) { h.single_task<Scale>(Scale{out}); });
  q.submit([&](handler &h) {
     h.set_specialization_constant<factor>(5);
     h.single_task<Scale>(Scale{out});
   }).wait();
  CHECK(*out == 15);

  kernel_id id = get_kernel_id<Scale>();
  auto bundle = get_kernel_bundle<bundle_state::executable>(q.get_context(), {id});
  kernel found = bundle.get_kernel(id);
  namespace is = info::kernel_device_specific;
  for (queue each : {q, other}) {
    CHECK(found.get_info<is::work_group_size>(each.get_device()) == 1024);
    CHECK(found.get_info<is::max_sub_group_size>(each.get_device()) % 32 == 0);
    each.submit([&](handler &h) {
          h.use_kernel_bundle(bundle);
          h.single_task<Scale>(Scale{out});
        }).wait();
  }
  CHECK(*out == 135);
}

SCENE(print) {
  queue q = ordered();
  q.parallel_for(nd_range<1>(2, 2), [](nd_item<1> it) {
// DPC++ cannot compile it for AMD's GPUs.
#ifndef __AMDGCN__
    int i = it.get_global_id(0);
    experimental::printf("item %d of %s: %.2f %ld\n", i, "printf", i + 0.5, -7L);
#endif
  });
  q.submit([&](handler &h) {
    stream out(256, 64, h);
    h.single_task([=] { out << "stream " << 42 << ' ' << 2.5f << endl; });
  });
  q.wait();
}

SCENE(fail_assert) {
  queue q = ordered();
  try {
    event end = q.parallel_for(nd_range<1>(4, 4), [](nd_item<1> it) {
      int id = it.get_global_id(0);
      assert(id != 3);
    });
    // A query, unlike a sync, makes NVIDIA's driver print nothing.
    while (!is_complete(end))
      std::this_thread::yield();
  } catch (const exception &error) {
    std::printf("wait threw %s\n", error.what());
  }
}
