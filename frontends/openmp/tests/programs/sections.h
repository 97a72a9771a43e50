// Runs the updates that sections.rs writes, and prints for each whether it was right, wrong or
// refused. Each array is a view of the same mapped cells, which are 1 on the device.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum { CELLS = 1000, START = 300 };
static int cells[CELLS];
int one = 1, two = 2, three = 3;

struct Update {
  void (*run)(void *array);
  // The lower bound, length and step of each axis of an array [5][6][7].
  int axes[3][3];
};

static const char *judge(const Update &update) {
  static sigjmp_buf refusal;
  signal(SIGABRT, [](int) { siglongjmp(refusal, 1); });
  if (sigsetjmp(refusal, 1))
    return "refused";
  memset(cells, 0, sizeof cells);
  update.run(cells + START);
  auto [z, y, x] = update.axes;
  for (int i = 0; i < z[1]; i++)
    for (int j = 0; j < y[1]; j++)
      for (int k = 0; k < x[1]; k++)
        cells[START + (z[0] + i * z[2]) * 42 + (y[0] + j * y[2]) * 7 + x[0] + k * x[2]]--;
  for (int cell : cells)
    if (cell)
      return "wrong";
  return "right";
}

template <int N> static void judge_all(const Update (&updates)[N]) {
  for (int &cell : cells)
    cell = 1;
#pragma omp target enter data map(to : cells)
#pragma omp target
  {}
  for (const Update &update : updates)
    puts(judge(update));
}
