// Buffers and accessors.

static void fill(queue q, buffer<int> &target, int value) {
  q.submit([&](handler &h) { h.fill(accessor(target, h, write_only, no_init), value); });
}

CASE(accessors_order_commands) {
  queue q = unordered();
  auto first = counting(200), second = counting(200);
  {
    buffer<int> a(first), b(second);
    add(q, a, b);
    add(q, b, a);
    host_accessor{a}[0] = 1000;
    add(q, a, b);
  }
  CHECK_EACH(i, 200, second[i] == 3 * i && first[i] == (i ? 5 * i : 1000));
}

CASE(pinned_buffers_are_mapped) {
  queue q = unordered();
  buffer<int> a(range(64), {oneapi::property::buffer::use_pinned_host_memory()}), ones(range(64));
  fill(q, a, 2);
  fill(q, ones, 1);
  for (int turn = 1; turn < 4; turn++) {
    add(q, a, ones);
    host_accessor seen(a);
    CHECK(seen[63] == 2 + turn && seen[0] == 2 + turn + 10 * (turn - 1));
    seen[0] += 10;
  }
}

CASE(boxes_are_copied) {
  queue q = unordered();
  auto source = counting(4 * 5 * 6);
  std::vector<int> target(3 * 4 * 7, -1), packed(2 * 3 * 4);
  {
    buffer<int, 3> from(source.data(), {4, 5, 6}), to(target.data(), {3, 4, 7});
    range box(2, 3, 4);
    q.submit([&](handler &h) {
      h.copy(accessor(from, h, box, id(1, 2, 1), read_only), packed.data());
    });
    q.submit([&](handler &h) {
      h.copy(accessor(from, h, box, id(1, 2, 1), read_only), accessor(to, h, box, id(1, 0, 3)));
    });
    q.wait();
    q.submit([&](handler &h) { h.copy(packed.data(), accessor(to, h, range(1, 2, 2), id(0, 1, 1))); });
  }
  auto original = [](int z, int y, int x) { return (z + 1) * 30 + (y + 2) * 6 + x + 1; };
  CHECK_EACH(i, 24, packed[i] == original(i / 12, i / 4 % 3, i % 4));
  for (int i = 0; i < 84; i++) {
    int z = i / 28, y = i / 7 % 4, x = i % 7, expected = -1;
    if (z >= 1 && y < 3 && x >= 3)
      expected = original(z - 1, y, x - 3);
    if (z == 0 && (y == 1 || y == 2) && (x == 1 || x == 2))
      expected = packed[(y - 1) * 2 + x - 1];
    CHECK(target[i] == expected);
  }
}

CASE(buffers_move_between_devices) {
  queue here(gpus()[0]), there(gpus().back());
  CHECK(here.get_context() == there.get_context());
  auto values = counting(256), increments = counting(256);
  {
    buffer<int> sum(values), step(increments);
    for (int turn = 0; turn < 6; turn++)
      add(turn % 2 ? here : there, sum, step);
    fill(there, step, 1);
    add(here, sum, step);
  }
  CHECK_EACH(i, 256, values[i] == 7 * i + 1);
}

CASE(sub_buffers_are_written_side_by_side) {
  queue queues[] = {queue(gpus()[0]), queue(gpus().back())};
  auto values = counting(256), increments = counting(64);
  {
    buffer<int> whole(values), step(increments);
    std::vector<buffer<int>> parts;
    for (int part = 0; part < 4; part++)
      parts.emplace_back(whole, id(64 * part), range(64));
    for (int turn = 0; turn < 12; turn++)
      add(queues[turn / 2 % 2 ^ turn / 4 % 2], parts[turn % 4], step);
  }
  CHECK_EACH(i, 256, values[i] == i + 3 * (i % 64));
}

CASE(a_range_of_a_sub_buffer) {
  queue q = unordered();
  auto values = counting(256);
  int seen[4];
  {
    buffer<int> whole(values), part(whole, id(64), range(64));
    q.submit([&](handler &h) { h.fill(accessor(part, h, range(9), id(3)), -1); });
    q.submit([&](handler &h) { h.copy(accessor(part, h, range(4), id(10), read_only), seen); });
  }
  CHECK_EACH(i, 256, values[i] == (67 <= i && i < 76 ? -1 : i));
  CHECK(seen[1] == -1 && seen[2] == 76);
}

CASE(a_kernel_keeps_no_buffer) {
  queue q = unordered();
  auto free = [&] { return q.get_device().get_info<ext::intel::info::device::free_memory>(); };
  buffer<int> small(range(8));
  fill(q, small, 0);
  add(q, small, small).wait();
  size_t before = free();
  {
    buffer<int> large(range(64 << 20));
    add(q, small, large).wait();
    CHECK(free() < before - (200 << 20));
  }
  CHECK(free() > before - (50 << 20));
}
