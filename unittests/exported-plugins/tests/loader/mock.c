// The least that a plugin can be. Each macro that is defined from outside changes one answer.
#include <offload/OffloadPlugin.h>

#ifndef TABLE
#define TABLE
#endif
#ifndef LIST
#define LIST
#endif
#ifndef INFO
#define INFO
#endif
#ifndef ALLOCATE
#define ALLOCATE
#endif
#ifndef KERNEL
#define KERNEL
#endif

typedef ol_plugin_error_t *error_t;

void absent(void);
static char releases;

static ol_errc_t list_adapters(ol_plugin_add_adapter_cb_t add, void *list, error_t error) {
  add(list, NULL);
  add(list, NULL);
  LIST;
  return OL_ERRC_SUCCESS;
}

static ol_errc_t describe_adapter(void *adapter, ol_plugin_device_info_t *info, error_t error) {
  info->global_memory = 1000;
  info->shared_memory = 100;
  INFO;
  return OL_ERRC_SUCCESS;
}

static ol_errc_t check_image(void *adapter, const void *image, size_t size, uint32_t *rank,
                             error_t error) {
  return OL_ERRC_UNSUPPORTED;
}

static ol_errc_t allocate(void *device, ol_plugin_memory_kind_t kind, size_t size,
                          uintptr_t *address, error_t error) {
  *address = 0x1000;
  ALLOCATE;
  return OL_ERRC_SUCCESS;
}

static void deallocate(void *device, ol_plugin_memory_kind_t kind, uintptr_t at, size_t size) {}

static ol_errc_t copy(void *stream, const ol_plugin_transfer_t *transfer, error_t error) {
  return OL_ERRC_SUCCESS;
}

static ol_errc_t load(void *device, const void *image, size_t size, void **module, error_t error) {
  return OL_ERRC_SUCCESS;
}

static void release(void *object) { releases++; }

static ol_errc_t find_kernel(void *module, const char *name, ol_plugin_kernel_t *kernel,
                             error_t error) {
  static const ol_plugin_parameter_t overlapping[] = {{0, 8}, {4, 4}};
  KERNEL;
  return *name == 'k' ? OL_ERRC_SUCCESS : OL_ERRC_NOT_FOUND;
}

static ol_errc_t launch(void *stream, void *kernel, const ol_plugin_launch_t *launch,
                        error_t error) {
  return OL_ERRC_SUCCESS;
}

static ol_errc_t claim_placeholder(ol_plugin_platform_info_t *info, error_t error) {
  info->backend = OL_PLATFORM_BACKEND_HOST;
  return OL_ERRC_SUCCESS;
}

static ol_errc_t create_timeline(void *device, ol_plugin_stream_t *stream, error_t error) {
  stream->has_timeline = true;
  return OL_ERRC_SUCCESS;
}

const ol_plugin_table_t *olGetPluginTable(uint32_t runtime_version) {
  static ol_plugin_table_t table = {
      sizeof table, OL_PLUGIN_VERSION, list_adapters, describe_adapter, check_image, allocate,
      deallocate,   copy,              load,          release,          find_kernel, launch};
  TABLE;
  return &table;
}
