// Graphs by stream capture.

template <class Work> hipGraph_t capture(hipStream_t stream, Work work) {
  hipGraph_t graph;
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  work();
  OK(hipStreamEndCapture(stream, &graph));
  return graph;
}

static hipGraphExec_t instantiate(hipGraph_t graph) {
  hipGraphExec_t exec;
  OK(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  OK(hipGraphDestroy(graph));
  return exec;
}

CASE(a_graph_reads_its_inputs_at_each_launch) {
  hipStream_t stream = new_stream(), side = new_stream();
  hipEvent_t fork = new_event(), join = new_event();
  int input[2][2] = {}, output[2] = {}, calls = 0, *scratch;
  hipGraphExec_t exec = instantiate(capture(stream, [&] {
    OK(hipMallocAsync(&scratch, sizeof output, stream));
    OK(hipMemcpy2DAsync(scratch, 4, &input[0][1], 8, 4, 2, hipMemcpyHostToDevice, stream));
    OK(hipEventRecord(fork, stream));
    OK(hipStreamWaitEvent(side, fork));
    append<<<1, 1, 0, stream>>>(scratch, 1);
    append<<<1, 1, 0, side>>>(scratch + 1, 2);
    OK(hipEventRecord(join, side));
    OK(hipStreamWaitEvent(stream, join));
    OK(hipMemcpyAsync(output, scratch, sizeof output, hipMemcpyDeviceToHost, stream));
    OK(hipFreeAsync(scratch, stream));
    OK(hipLaunchHostFunc(stream, [](void *calls) { ++*(int *)calls; }, &calls));
  }));
  OK(hipDeviceSynchronize());
  CHECK(calls, 0);
  for (int round = 1; round <= 3; round++) {
    input[0][1] = round, input[1][1] = -round;
    OK(hipGraphLaunch(exec, round == 2 ? nullptr : side));
    OK(hipDeviceSynchronize());
    CHECK(output[0], 10 * round + 1);
    CHECK(output[1], -10 * round + 2);
    CHECK(calls, round);
  }
}

CASE(launches_of_a_graph_take_turns) {
  int *number = device_zeros();
  hipStream_t first = new_stream(hipStreamNonBlocking), second = new_stream(hipStreamNonBlocking);
  auto appending = [&](int digit) { return capture(first, [&] { append<<<1, 1, 0, first>>>(number, digit); }); };
  hipGraphExec_t exec = instantiate(appending(1));
  hipGraph_t other = appending(2);
  Gate gate(first);
  OK(hipGraphLaunch(exec, first));
  hipGraphNode_t node;
  hipGraphExecUpdateResult result;
  OK(hipGraphExecUpdate(exec, other, &node, &result));
  CHECK(result, hipGraphExecUpdateSuccess);
  OK(hipGraphLaunch(exec, second));
  OK(hipGraphExecDestroy(exec));
  gate.open_soon();
  OK(hipStreamSynchronize(second));
  CHECK(fetch(number), 12);
}

CASE(a_mistake_spoils_the_capture) {
  int *number = device_zeros();
  hipStream_t stream = new_stream();
  hipStreamCaptureStatus status;
  hipGraph_t graph;
  CHECK(hipStreamBeginCapture(0, hipStreamCaptureModeGlobal), hipErrorStreamCaptureUnsupported);
  for (bool syncs : {false, true}) {
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    append<<<1, 1, 0, stream>>>(number, 1);
    OK(hipFree(pinned_zeros()));
    CHECK(hipStreamIsCapturing(0, &status), hipErrorStreamCaptureImplicit);
    OK(hipStreamIsCapturing(stream, &status));
    CHECK(status, hipStreamCaptureStatusActive);
    if (syncs) CHECK(hipStreamSynchronize(stream), hipErrorStreamCaptureUnsupported);
    else CHECK(hipMemset(number, 0, 4), hipErrorStreamCaptureImplicit);
    CHECK(hipStreamEndCapture(stream, &graph), hipErrorStreamCaptureInvalidated);
  }
  append<<<1, 1, 0, stream>>>(number, 2);
  CHECK(fetch(number), 2);
}

CASE(each_branch_has_to_be_joined) {
  int *number = device_zeros();
  hipStream_t stream = new_stream(), side = new_stream();
  hipEvent_t event = new_event();
  hipGraph_t graph;
  for (bool goes_on : {false, true}) {
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    for (auto [from, to] : {std::pair{stream, side}, {side, stream}, {stream, side}}) {
      append<<<1, 1, 0, from>>>(number, 1);
      OK(hipEventRecord(event, from));
      OK(hipStreamWaitEvent(to, event));
    }
    if (goes_on) append<<<1, 1, 0, side>>>(number, 1);
    CHECK(hipStreamEndCapture(stream, &graph), goes_on ? hipErrorStreamCaptureUnjoined : hipSuccess);
  }
}

CASE(each_launch_hands_out_what_the_graph_allocates) {
  hipStream_t stream = new_stream();
  int *number;
  hipGraphExec_t exec = instantiate(capture(stream, [&] {
    OK(hipMallocAsync(&number, sizeof(int), stream));
    OK(hipMemsetD32Async(number, 4, 1, stream));
  }));
  for (int round = 0; round < 3; round++) {
    OK(hipGraphLaunch(exec, stream));
    if (round == 2) OK(hipGraphExecDestroy(exec));
    CHECK(fetch(number), 4);
    OK(round ? hipFree(number) : hipFreeAsync(number, stream));
    CHECK(hipFree(number), hipErrorInvalidValue);
  }
  exec = instantiate(capture(stream, [] {}));
  OK(hipDeviceReset());
  CHECK(hipGraphLaunch(exec, 0), hipErrorInvalidValue);
}
