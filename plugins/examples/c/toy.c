// A plugin for the toy accelerator, in C:
//
//   cc -shared -fPIC $(pkg-config --cflags offload) toy.c -o libtoy.so
//
// The toy needs no state per adapter, device or stream, so those handles are all null. The runtime
// supplies queues, events, callbacks, fills and copies of rectangles.

#define _GNU_SOURCE
#include <offload/OffloadPlugin.h>

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../toy/toy.h"

// ---- The device ----

static ol_errc_t list_adapters(ol_plugin_add_adapter_cb_t add, void *list,
                               ol_plugin_error_t *error) {
  add(list, NULL);
  return OL_ERRC_SUCCESS;
}

static ol_errc_t describe_adapter(void *adapter, ol_plugin_device_info_t *info,
                                  ol_plugin_error_t *error) {
  info->name = "Toy accelerator";
  info->target = "toy";
  info->global_memory = 1 << 30;
  info->shared_memory = TOY_SHARED_BYTES;
  info->max_group_size = TOY_MAX_GROUP_SIZE;
  info->max_group_size_per_dimension =
      (ol_dimensions_t){TOY_MAX_GROUP_SIZE, TOY_MAX_GROUP_SIZE, TOY_MAX_GROUP_SIZE};
  return OL_ERRC_SUCCESS;
}

// ---- Memory: all kinds are the process's ----

static ol_errc_t allocate(void *device, ol_plugin_memory_kind_t kind, size_t size,
                          uintptr_t *address, ol_plugin_error_t *error) {
  void *memory;
  if (posix_memalign(&memory, 256, size) != 0)
    return ol_plugin_fail(error, OL_ERRC_OUT_OF_RESOURCES, "the toy lacks %zu bytes", size);
  *address = (uintptr_t)memory;
  return OL_ERRC_SUCCESS;
}

static void deallocate(void *device, ol_plugin_memory_kind_t kind, uintptr_t address, size_t size) {
  free((void *)address);
}

// A real device picks its engine by the `space` of each side.
static ol_errc_t copy(void *stream, const ol_plugin_transfer_t *transfer,
                      ol_plugin_error_t *error) {
  memmove((void *)transfer->destination.address, (void *)transfer->source.address, transfer->width);
  return OL_ERRC_SUCCESS;
}

// ---- Programs ----

struct header {
  char magic[8];
  uint64_t length;
};

struct module {
  int file;
  void *library;
  const struct toy_symbol *symbols;
};

static ol_errc_t check_image(void *adapter, const void *image, size_t size, uint32_t *rank,
                             ol_plugin_error_t *error) {
  struct header header;
  if (size < sizeof header || memcmp(image, "TOYIMAGE", sizeof header.magic) != 0)
    return ol_plugin_fail(error, OL_ERRC_INVALID_BINARY, "the image is not from toycc");
  memcpy(&header, image, sizeof header);
  if (header.length > size - sizeof header)
    return ol_plugin_fail(error, OL_ERRC_INVALID_BINARY, "the image is cut short");
  return OL_ERRC_SUCCESS;
}

static void unload(void *handle) {
  struct module *module = handle;
  if (module->library)
    dlclose(module->library);
  // Only now, since dlopen takes two files with one path for the same.
  if (module->file >= 0)
    close(module->file);
  free(module);
}

static ol_errc_t open_module(struct module *module, const char *code, size_t length,
                             ol_plugin_error_t *error) {
  module->file = memfd_create("toy-image", MFD_CLOEXEC);
  if (module->file < 0 || write(module->file, code, length) != (ssize_t)length)
    return ol_plugin_fail(error, OL_ERRC_HOST_IO, "cannot store the image: %s", strerror(errno));
  char path[40];
  snprintf(path, sizeof path, "/proc/thread-self/fd/%d", module->file);
  module->library = dlopen(path, RTLD_NOW);
  if (!module->library || !(module->symbols = dlsym(module->library, "toy_symbols")))
    return ol_plugin_fail(error, OL_ERRC_LINK_FAILURE, "cannot link the image: %s", dlerror());
  return OL_ERRC_SUCCESS;
}

static ol_errc_t load(void *device, const void *image, size_t size, void **handle,
                      ol_plugin_error_t *error) {
  struct module *module = calloc(1, sizeof *module);
  if (!module)
    return ol_plugin_fail(error, OL_ERRC_OUT_OF_RESOURCES, "no memory for a module");
  const char *code = (const char *)image + sizeof(struct header);
  ol_errc_t result = open_module(module, code, size - sizeof(struct header), error);
  if (result == OL_ERRC_SUCCESS)
    *handle = module;
  else
    unload(module);
  return result;
}

static bool is_of_kind(const struct toy_symbol *symbol, ol_symbol_kind_t kind) {
  return (symbol->run != NULL) == (kind == OL_SYMBOL_KIND_KERNEL);
}

static const struct toy_symbol *find(struct module *module, const char *name,
                                     ol_symbol_kind_t kind) {
  for (const struct toy_symbol *symbol = module->symbols; symbol->name; symbol++)
    if (is_of_kind(symbol, kind) && strcmp(symbol->name, name) == 0)
      return symbol;
  return NULL;
}

static ol_errc_t find_kernel(void *module, const char *name, ol_plugin_kernel_t *kernel,
                             ol_plugin_error_t *error) {
  const struct toy_symbol *symbol = find(module, name, OL_SYMBOL_KIND_KERNEL);
  if (!symbol)
    return OL_ERRC_NOT_FOUND;
  kernel->handle = (void *)symbol;
  // With these the runtime checks each launch's arguments. The toy's layout is the header's.
  kernel->describes_parameters = true;
  kernel->parameters = symbol->address;
  kernel->parameter_count = symbol->size;
  kernel->static_shared = symbol->static_shared;
  return OL_ERRC_SUCCESS;
}

static ol_errc_t find_global(void *module, const char *name, uintptr_t *address, size_t *size,
                             ol_plugin_error_t *error) {
  const struct toy_symbol *symbol = find(module, name, OL_SYMBOL_KIND_GLOBAL_VARIABLE);
  if (!symbol)
    return OL_ERRC_NOT_FOUND;
  *address = (uintptr_t)symbol->address;
  *size = symbol->size;
  return OL_ERRC_SUCCESS;
}

static ol_errc_t list_symbols(void *handle, ol_symbol_kind_t kind, ol_plugin_add_name_cb_t add,
                              void *list, ol_plugin_error_t *error) {
  struct module *module = handle;
  for (const struct toy_symbol *symbol = module->symbols; symbol->name; symbol++)
    if (is_of_kind(symbol, kind))
      add(list, symbol->name);
  return OL_ERRC_SUCCESS;
}

// ---- Launches: this returns when the kernel has finished ----

static ol_errc_t launch(void *stream, void *kernel, const ol_plugin_launch_t *launch,
                        ol_plugin_error_t *error) {
  const struct toy_symbol *symbol = kernel;
  ol_dimensions_t groups = launch->groups, size = launch->group_size;
  struct toy_launch toy = {
      {groups.x, groups.y, groups.z}, {size.x, size.y, size.z}, launch->arguments};
  if (symbol->run(&toy) != 0)
    return ol_plugin_fail(error, OL_ERRC_OUT_OF_RESOURCES, "no memory to run %s", symbol->name);
  return OL_ERRC_SUCCESS;
}

const ol_plugin_table_t *olGetPluginTable(uint32_t runtime_version) {
  static const ol_plugin_table_t table = {
      .size = sizeof table,
      .version = OL_PLUGIN_VERSION,
      .list_adapters = list_adapters,
      .describe_adapter = describe_adapter,
      .check_image = check_image,
      .allocate = allocate,
      .deallocate = deallocate,
      .copy = copy,
      .load = load,
      .unload = unload,
      .find_kernel = find_kernel,
      .launch = launch,
      // These are optional.
      .find_global = find_global,
      .list_symbols = list_symbols,
  };
  return &table;
}
