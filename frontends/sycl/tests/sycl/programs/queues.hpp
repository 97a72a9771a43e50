// The order of commands, and their events.

CASE(a_burst_runs_in_order) {
  queue q = ordered();
  int *values = zeros(q, 50);
  for (int turn = 0; turn < 400; turn++)
    q.parallel_for(1, Step{values + turn % 50, turn / 50 + 1});
  q.wait();
  CHECK_EACH(i, 50, values[i] == 12345678);
  CHECK(q.ext_oneapi_empty());
}

CASE(independent_commands_overtake) {
  queue q = unordered();
  int *held = zeros(q, 1), *passing = zeros(q, 1);
  // Loading a kernel may wait for the device.
  Gate gate(q), open(q);
  open.open();
  q.parallel_for(1, q.single_task(open), Step{passing, 1}).wait();
  event behind = q.parallel_for(1, q.single_task(gate), Step{held, 1});
  q.parallel_for(1, Step{passing, 2}).wait();
  CHECK(*passing == 12 && *held == 0 && !is_complete(behind) && !q.ext_oneapi_empty());
  gate.open();
  behind.wait();
  CHECK(*held == 1 && is_complete(behind));
}

CASE(barriers_and_events_order_lanes) {
  queue q = unordered(), other(gpus().back());
  int *values = zeros(q, 9);
  Gate gate(q), open(q);
  open.open();
  for (queue each : {q, other})
    each.parallel_for(1, each.single_task(open), Step{values, 0}).wait();
  event last = q.single_task(gate);
  for (int i = 0; i < 9; i++)
    q.parallel_for(1, last, Step{values + i, 1});
  q.ext_oneapi_submit_barrier();
  std::vector<event> seconds;
  for (int i = 0; i < 9; i++)
    seconds.push_back(q.parallel_for(1, Step{values + i, 2}));
  other.ext_oneapi_submit_barrier(seconds);
  for (int i = 0; i < 9; i++)
    other.parallel_for(1, Step{values + i, 3});
  gate.open();
  other.wait();
  CHECK_EACH(i, 9, values[i] == 123);
}

CASE(host_tasks) {
  for (queue q : {ordered(), unordered()}) {
    auto values = counting(8);
    {
      buffer<int> a(values);
      for (int turn = 0; turn < 3; turn++) {
        add(q, a, a);
        q.submit([&](handler &h) {
          accessor seen(a, h, read_write_host_task);
          h.host_task([=] { seen[1] += 1; });
        });
      }
    }
    CHECK(values[1] == 15 && values[7] == 56);
  }
}

// The loader swallows the exception itself.
CASE(a_failed_native_task_fails_the_wait) {
  queue q = ordered();
  auto fail = [](interop_handle) { throw std::runtime_error("mine"); };
  q.submit([&](handler &h) { h.host_task(fail); });
  CHECK(throws(errc::runtime, "has thrown", [&] { q.wait(); }));
  q.submit([&](handler &h) { h.ext_codeplay_enqueue_native_command(fail); });
  CHECK(throws(errc::runtime, "has thrown", [&] { q.wait(); }));
  CHECK(*zeros(q, 1) == 0);
  q.wait();
}

CASE(profiling) {
  namespace time = info::event_profiling;
  using namespace std::chrono;
  queue q(gpus()[0], {property::queue::in_order(), property::queue::enable_profiling()});
  int *values = zeros(q, 1);
  Gate gate(q);
  event first = q.parallel_for(1, Step{values, 1});
  first.wait();
  auto before = steady_clock::now();
  event held = q.single_task(gate);
  event early = experimental::submit_profiling_tag(q);
  uint64_t submitted = early.get_profiling_info<time::command_submit>();
  std::this_thread::sleep_for(200ms);
  gate.open();
  event last = q.fill(values, 2, 1), tag = experimental::submit_profiling_tag(q);
  q.wait();
  uint64_t most = nanoseconds(steady_clock::now() - before).count(), previous = 0;
  for (event e : {first, held, early, last, tag}) {
    uint64_t start = e.get_profiling_info<time::command_start>();
    CHECK(previous <= start && e.get_profiling_info<time::command_submit>() <= start);
    previous = e.get_profiling_info<time::command_end>();
    CHECK(start <= previous);
  }
  uint64_t span = held.get_profiling_info<time::command_end>() - first.get_profiling_info<time::command_end>();
  CHECK(submitted + 150'000'000 < early.get_profiling_info<time::command_end>());
  CHECK(span >= 180'000'000);
  CHECK(held.get_profiling_info<time::command_end>() - held.get_profiling_info<time::command_start>() <= most * 1.1);
}

CASE(threads_share_a_queue) {
  queue q = unordered();
  int *values = zeros(q, 4 * 20);
  std::vector<std::thread> threads;
  for (int own = 0; own < 4; own++)
    threads.emplace_back([=]() mutable {
      event last;
      for (int turn = 0; turn < 100; turn++)
        last = q.parallel_for(1, last, Step{values + 20 * own + turn % 20, own + 1 + turn / 20});
    });
  for (auto &thread : threads)
    thread.join();
  q.wait();
  CHECK_EACH(i, 80, values[i] == 12345 + 11111 * (i / 20));
}

CASE(objects_outlive_main) {
  static queue q = ordered();
  static auto values = counting(8);
  static struct Judge {
    ~Judge() { CHECK(values[7] == 14); }
  } judge;
  static buffer<int> a(values);
  add(q, a, a);
}
