// Runs the case that its argument names. All are in one file, so that SYCL's headers are read once.
#define SYCL_EXT_ONEAPI_BACKEND_CUDA_EXPERIMENTAL 1
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
#include <sycl/sycl.hpp>

#include <cstdio>
#include <map>
#include <numeric>
#include <thread>
#include <vector>

using namespace sycl;
namespace oneapi = sycl::ext::oneapi;
namespace experimental = sycl::ext::oneapi::experimental;

static std::map<std::string, void (*)()> cases;

// One whose outcome the test reads from its output.
#define SCENE(name)                                                                                \
  static void name();                                                                              \
  static bool has_##name = cases.emplace(#name, name).second;                                      \
  static void name()
#define CASE(name) SCENE(name)

#define CHECK(...)                                                                                 \
  do {                                                                                             \
    if (!(__VA_ARGS__)) {                                                                          \
      std::fprintf(stderr, "%s:%d: %s is false\n", __FILE__, __LINE__, #__VA_ARGS__);              \
      std::_Exit(1);                                                                               \
    }                                                                                              \
  } while (0)

#define CHECK_EACH(i, count, ...)                                                                  \
  for (int i = 0; i < int(count); i++)                                                             \
  CHECK(__VA_ARGS__)

// Whether the work throws that code, with those words.
static bool throws(errc code, const char *words, std::function<void()> work) {
  try {
    work();
  } catch (const exception &error) {
    std::fprintf(stderr, "it threw %s: %s\n", error.code().message().c_str(), error.what());
    return error.code() == code && std::string(error.what()).find(words) != std::string::npos;
  }
  return false;
}

static std::vector<device> gpus() { return device(gpu_selector_v).get_platform().get_devices(); }
static queue unordered() { return queue(gpus()[0]); }
static queue ordered() { return queue(gpus()[0], property::queue::in_order()); }
static bool is_nvidia() { return gpus()[0].get_backend() == backend::ext_oneapi_cuda; }

// Each kernel takes the compiler's time, so most cases share these three.

// The result depends on the order of the steps.
struct Step {
  int *values;
  int digit;
  void operator()(id<1> i) const { values[i] = values[i] * 10 + digit; }
};

struct Add {
  accessor<int, 1, access_mode::read> from;
  accessor<int> to;
  void operator()(id<1> i) const { to[i] += from[i]; }
};

static event add(queue q, buffer<int> &to, buffer<int> &from) {
  return q.submit([&](handler &h) { h.parallel_for(to.get_range(), Add{{from, h}, {to, h}}); });
}

// Keeps its lane busy until the host opens it.
struct Gate {
  volatile int *is_open;
  explicit Gate(queue q) : is_open(malloc_host<int>(1, q)) { *is_open = 0; }
  void open() const { *is_open = 1; }
  void operator()() const {
    while (!*is_open) {
    }
  }
};

// Holds a queue back for a while, so that a call which does not wait sees old values.
struct Delay {
  std::thread opener;
  explicit Delay(queue q) {
    Gate gate(q);
    q.single_task(gate);
    opener = std::thread([gate] {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      gate.open();
    });
  }
  ~Delay() { opener.join(); }
};

static int *zeros(queue q, int count, usm::alloc kind = usm::alloc::host) {
  int *values = sycl::malloc<int>(count, q, kind);
  q.memset(values, 0, count * sizeof(int)).wait();
  return values;
}

static std::vector<int> counting(int count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

static bool is_complete(event e) {
  auto status = e.get_info<info::event::command_execution_status>();
  return status == info::event_command_status::complete;
}

#include "buffers.hpp"
#include "devices.hpp"
#include "graphs.hpp"
#include "interop.hpp"
#include "kernels.hpp"
#include "queues.hpp"
#include "usm.hpp"

int main(int count, char **arguments) {
  if (count > 1)
    cases.at(arguments[1])();
  else
    for (auto &[name, run] : cases)
      std::puts(name.c_str());
}
