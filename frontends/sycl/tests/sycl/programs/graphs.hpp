// The graph extension.

namespace graph_property = experimental::property::graph;

CASE(a_recording_is_replayed) {
  queue q = ordered();
  int *values = zeros(q, 16, usm::alloc::device);
  std::vector<int> input(16), output(16);
  experimental::command_graph graph(q);
  graph.begin_recording(q);
  q.copy(input.data(), values, 16);
  q.parallel_for(16, Step{values, 1});
  q.fill(values, 9, 2);
  q.parallel_for(16, Step{values, 2});
  q.copy(values, output.data(), 16);
  graph.end_recording();
  auto ready = graph.finalize();
  for (int turn = 1; turn < 4; turn++) {
    std::fill(input.begin(), input.end(), turn);
    q.ext_oneapi_graph(ready).wait();
    CHECK_EACH(i, 16, output[i] == (i < 2 ? 92 : turn * 100 + 12));
  }
}

CASE(branches_meet) {
  queue q = unordered();
  const int width = 20;
  int *values = zeros(q, width);
  experimental::command_graph graph(q);
  auto step = [&](int first, int count, int digit) {
    return graph.add([=](handler &h) { h.parallel_for(count, Step{values + first, digit}); });
  };
  auto top = step(0, width, 1), bottom = step(0, width, 3);
  for (int i = 0; i < width; i++) {
    auto branch = step(i, 1, 2);
    graph.make_edge(top, branch);
    graph.make_edge(branch, bottom);
  }
  auto ready = graph.finalize();
  for (int turn = 0; turn < 3; turn++)
    q.ext_oneapi_graph(ready);
  q.wait();
  CHECK_EACH(i, width, values[i] == 123123123);
}

CASE(graphs_use_buffers) {
  queue q = unordered(), other(gpus().back());
  buffer<int> sum(range(8)), step(range(8));
  fill(q, sum, 0);
  experimental::command_graph graph(q, graph_property::assume_buffer_outlives_graph());
  graph.begin_recording(q);
  add(q, sum, step);
  add(q, sum, sum);
  graph.end_recording();
  auto ready = graph.finalize();
  for (int value : {1, 10}) {
    fill(other, step, value);
    q.ext_oneapi_graph(ready);
  }
  int seen[8];
  other.submit([&](handler &h) { h.copy(accessor(sum, h, read_only), seen); }).wait();
  CHECK(seen[7] == 24);
}

CASE(a_graph_is_updated) {
  queue q = ordered();
  int *first = zeros(q, 64), *second = zeros(q, 64);
  auto record = [&](int *values, int count, int digit) {
    experimental::command_graph graph(q);
    graph.begin_recording(q);
    q.parallel_for(count, Step{values, digit});
    q.parallel_for(count, Step{values, digit + 1});
    graph.end_recording();
    return graph;
  };
  auto ready = record(first, 64, 1).finalize(graph_property::updatable());
  q.ext_oneapi_graph(ready);
  ready.update(record(second, 40, 5));
  q.ext_oneapi_graph(ready).wait();
  CHECK_EACH(i, 64, first[i] == 12 && second[i] == (i < 40 ? 56 : 0));
}
