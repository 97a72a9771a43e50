// Unified shared memory.

#include <sycl/ext/oneapi/experimental/async_alloc/async_alloc.hpp>

static const usm::alloc kinds[] = {usm::alloc::device, usm::alloc::host, usm::alloc::shared};

static std::vector<int> fetch(queue q, const int *from, int count) {
  std::vector<int> values(count);
  q.copy(from, values.data(), count).wait();
  return values;
}

CASE(each_kind) {
  queue q = ordered();
  for (usm::alloc kind : kinds) {
    int *values = aligned_alloc<int>(4096, 100, q, kind);
    CHECK(size_t(values) % 4096 == 0 && get_pointer_type(values + 99, q.get_context()) == kind);
    CHECK(get_pointer_device(values + 50, q.get_context()) == q.get_device());
    q.copy(counting(100).data(), values, 100).wait();
    q.prefetch(values, 400);
    q.mem_advise(values, 400, 0);
    q.parallel_for(100, Step{values, 7});
    q.fill(values + 90, -1, 10);
    auto result = fetch(q, values, 100);
    CHECK_EACH(i, 100, result[i] == (i < 90 ? i * 10 + 7 : -1));
    free(values, q);
    CHECK(get_pointer_type(values, q.get_context()) == usm::alloc::unknown);
  }
  int local;
  CHECK(get_pointer_type(&local, q.get_context()) == usm::alloc::unknown);
  CHECK(malloc_device(size_t(1) << 45, q) == nullptr);
}

CASE(rectangles) {
  queue q = ordered();
  for (usm::alloc kind : kinds) {
    int *grid = zeros(q, 80, kind);
    auto source = counting(60);
    q.ext_oneapi_fill2d(grid + 1, 10, 5, 8, 8);
    q.ext_oneapi_copy2d(source.data(), 20, grid + 12, 10, 4, 3);
    auto result = fetch(q, grid, 80);
    for (int y = 0; y < 8; y++)
      for (int x = 0; x < 10; x++) {
        bool is_copied = 1 <= y && y < 4 && 2 <= x && x < 6;
        CHECK(result[y * 10 + x] == (is_copied ? (y - 1) * 20 + x - 2 : x % 9 ? 5 : 0));
      }
  }
}

CASE(copies_through_pageable_memory_keep_their_order) {
  queue q = unordered();
  int *first = zeros(q, 64, usm::alloc::device), *second = zeros(q, 64, usm::alloc::device);
  std::vector<int> one(64), two(64);
  event e = q.parallel_for(64, Step{first, 3});
  e = q.copy(first, one.data(), 64, e);
  e = q.copy(one.data(), two.data(), 64, e);
  e = q.submit([&](handler &h) {
    h.depends_on(e);
    h.host_task([&] { two[0] = 8; });
  });
  q.parallel_for(64, q.copy(two.data(), second, 64, e), Step{second, 4}).wait();
  auto result = fetch(q, second, 64);
  CHECK_EACH(i, 64, result[i] == (i ? 34 : 84));
}

// SYCL promises none of these waits, but programs that were written for Intel's adapters need them.
CASE(calls_wait_as_with_the_vendors_runtimes) {
  queue q = ordered();
  int *seen = zeros(q, 1), pageable = 0;
  q.parallel_for(1, Step{seen, 1}).wait();
  for (usm::alloc kind : kinds) {
    int *scratch = zeros(q, 1, kind), before = *seen;
    Delay delay(q);
    q.parallel_for(1, Step{seen, 2});
    free(scratch, q);
    CHECK(*seen == before * 10 + 2);
  }
  Delay first(q);
  q.copy(seen, &pageable, 1);
  CHECK(pageable == 1222);

  std::optional<queue> brief = ordered();
  Delay second(*brief);
  brief->parallel_for(1, Step{seen, 3});
  brief.reset();
  CHECK(*seen == 12223);
}

CASE(memory_of_another_device) {
  queue q = ordered(), other(gpus().back());
  int *theirs = zeros(other, 32, usm::alloc::device), *ours = zeros(q, 32, usm::alloc::device);
  CHECK(get_pointer_device(theirs, q.get_context()) == other.get_device());
  if (gpus().size() > 1)
    CHECK(get_pointer_type(theirs, context(q.get_device())) == usm::alloc::unknown);
  q.fill(theirs, 6, 32);
  q.copy(theirs, ours, 16);
  q.parallel_for(16, Step{ours, 1});
  q.copy(ours, theirs + 16, 16);
  auto result = fetch(q, theirs, 32);
  CHECK_EACH(i, 32, result[i] == (i < 16 ? 6 : 61));
  device d = q.get_device();
  if (d.ext_oneapi_can_access_peer(other.get_device(), oneapi::peer_access::access_supported)) {
    d.ext_oneapi_enable_peer_access(other.get_device());
    q.parallel_for(1, Step{theirs, 2});
    CHECK(fetch(q, theirs, 1)[0] == 62);
  }
}

CASE(allocations_in_order) {
  queue q = ordered();
  for (int digit : {1, 2}) {
    auto values = static_cast<int *>(experimental::async_malloc(q, usm::alloc::device, 64));
    q.fill(values, digit, 16);
    q.parallel_for(16, Step{values, 5});
    CHECK(fetch(q, values, 16)[15] == digit * 10 + 5);
    experimental::async_free(q, values);
  }
  CHECK(experimental::async_malloc(q, usm::alloc::device, 0) == nullptr);
  experimental::async_free(q, nullptr);
  q.wait();
}

CASE(a_copy_past_the_end_throws) {
  queue q = ordered();
  int *values = zeros(q, 4, usm::alloc::device);
  CHECK(throws(errc::runtime, "INVALID_SIZE", [&] { fetch(q, values, 5); }));
  CHECK(fetch(q, values, 4)[3] == 0);
}
