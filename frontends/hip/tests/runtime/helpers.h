// What the cases share.
#include <pthread.h>
#include <semaphore.h>

// Holds a stream back until it is opened, so that order is tested without timing.
class Gate {
  sem_t is_open;

public:
  explicit Gate(hipStream_t stream) {
    sem_init(&is_open, 0, 0);
    OK(hipLaunchHostFunc(stream, [](void *is_open) { while (sem_wait((sem_t *)is_open)) {} }, &is_open));
  }
  void open() { sem_post(&is_open); }
  // For a call that has to wait. One that does not will most likely return before this opens.
  void open_soon() {
    pthread_t thread;
    pthread_create(&thread, nullptr, [](void *gate) { return usleep(20000), ((Gate *)gate)->open(), gate; }, this);
    pthread_detach(thread);
  }
};

template <class Work> void in_threads(int count, Work work) {
  pthread_t threads[16];
  for (int i = 0; i < count; i++)
    pthread_create(&threads[i], nullptr, [](void *work) { return (*(Work *)work)(), work; }, &work);
  for (int i = 0; i < count; i++) pthread_join(threads[i], nullptr);
}

static hipStream_t new_stream(unsigned flags = hipStreamDefault) {
  hipStream_t stream;
  OK(hipStreamCreateWithFlags(&stream, flags));
  return stream;
}

static hipEvent_t new_event(unsigned flags = hipEventDefault) {
  hipEvent_t event;
  OK(hipEventCreateWithFlags(&event, flags));
  return event;
}

static int *pinned_zeros(int count = 1) {
  int *values;
  OK(hipHostMalloc(&values, count * sizeof(int)));
  return (int *)memset(values, 0, count * sizeof(int));
}

static int *device_zeros(int count = 1) {
  int *values;
  OK(hipMalloc(&values, count * sizeof(int)));
  OK(hipMemset(values, 0, count * sizeof(int)));
  OK(hipStreamSynchronize(0));
  return values;
}

static int fetch(const int *on_device) {
  int value = -1;
  OK(hipMemcpy(&value, on_device, sizeof value, hipMemcpyDeviceToHost));
  return value;
}

static int attribute(hipDeviceAttribute_t which) {
  int value;
  OK(hipDeviceGetAttribute(&value, which, 0));
  return value;
}

// The digits of the result tell the order of the launches.
__global__ void append(int *number, int digit) { *number = *number * 10 + digit; }

__global__ void add_index(int *values) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] += i;
}
