// The interface of loadable plugins. Generated from tablegen/tables/plugin.toml: do not edit.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// A plugin is a shared library that defines olGetPluginTable. The runtime checks handles, ranges
// and launches before it calls, and keeps memory and modules alive for the work that may use them.
//
// Any function may be called from any thread, and at the same time as any other, except that calls
// which add work to one stream of create_stream's never overlap. None may unwind. What a parameter
// points to lasts for the call only; a handle is whatever the plugin gave out, null included.
// OL_ERRC_DEVICE_LOST from any function marks the device as lost for good.
//
// The table and the structs only grow at their ends. The runtime owns every struct that it passes,
// so a plugin goes on working with later runtimes.

#ifndef OFFLOAD_PLUGIN_H
#define OFFLOAD_PLUGIN_H

#include <stdarg.h>
#include <stdio.h>

#include "OffloadAPI.h"

#ifdef __cplusplus
extern "C" {
#endif

/// It rises whenever the table or a struct grows.
#define OL_PLUGIN_VERSION 2

/// What an allocation is for.
typedef enum ol_plugin_memory_kind_t {
  /// Only the device may touch it.
  OL_PLUGIN_MEMORY_KIND_DEVICE = 0,
  /// Page-locked host memory that the device reaches at the same address.
  OL_PLUGIN_MEMORY_KIND_PINNED = 1,
  /// Both may touch it; the driver may move it.
  OL_PLUGIN_MEMORY_KIND_MANAGED = 2,
  OL_PLUGIN_MEMORY_KIND_LAST = 3,
  OL_PLUGIN_MEMORY_KIND_FORCE_UINT32 = 0x7fffffff
} ol_plugin_memory_kind_t;

/// Who can reach a region.
typedef enum ol_plugin_space_t {
  /// Device or managed memory.
  OL_PLUGIN_SPACE_DEVICE = 0,
  /// Pinned or registered host memory, at the address at which the device reaches it.
  OL_PLUGIN_SPACE_PINNED = 1,
  /// Other host memory.
  OL_PLUGIN_SPACE_PAGEABLE = 2,
  OL_PLUGIN_SPACE_LAST = 3,
  OL_PLUGIN_SPACE_FORCE_UINT32 = 0x7fffffff
} ol_plugin_space_t;

/// Where a function that fails says why. See ol_plugin_fail.
typedef struct ol_plugin_error_t {
  /// Room for a text that ends with a NUL.
  char *details;
  /// The bytes of that room.
  size_t capacity;
} ol_plugin_error_t;

/// The answers to olGetPlatformInfo. The texts last as long as the process; null gives the default.
typedef struct ol_plugin_platform_info_t {
  /// The plugin's name by default. In lower case it names the conformance suite's trials.
  const char *name;
  /// "unknown" by default.
  const char *vendor;
  /// "unknown" by default.
  const char *version;
  /// UNKNOWN unless the API has a value for it. It may not be HOST.
  ol_platform_backend_t backend;
} ol_plugin_platform_info_t;

/// The answers to olGetDeviceInfo, and how the runtime should drive the device. It arrives
/// describing a GPU without memory that runs groups of one work-item, and with the traits that ask
/// the least of a plugin. The texts last as long as the adapter; null gives the default.
typedef struct ol_plugin_device_info_t {
  /// GPU, which covers all accelerators, or CPU.
  ol_device_type_t device_type;
  /// The plugin's name by default.
  const char *name;
  /// The name that it is sold under; its name by default.
  const char *product_name;
  /// A name that no other device has; by default the plugin's name and the adapter's position.
  const char *uid;
  /// The platform's by default.
  const char *vendor;
  /// The platform's version by default.
  const char *driver_version;
  /// What its images are built for, such as sm_90; the plugin's name by default.
  const char *target;
  /// The PCI vendor id, or 0.
  uint32_t vendor_id;
  /// The most work-items in a group.
  uint32_t max_group_size;
  /// The same along each axis.
  ol_dimensions_t max_group_size_per_dimension;
  /// The most groups along each axis: 65,535 at first.
  ol_dimensions_t max_groups_per_dimension;
  /// How many groups run side by side.
  uint32_t compute_units;
  /// The work-items that run in step: a power of two.
  uint32_t lanes;
  /// The highest clock rate.
  uint32_t clock_mhz;
  /// That of the memory.
  uint32_t memory_clock_mhz;
  /// The bytes of device memory. It must be set.
  uint64_t global_memory;
  /// The largest allocation. 0 stands for all of the memory.
  uint64_t max_allocation;
  /// The shared bytes that every kernel may use per group. A kernel's own limit may be higher.
  uint64_t shared_memory;
  /// What float provides, as bits of the capability flags.
  ol_device_fp_capability_flags_t single_fp;
  /// What double provides.
  ol_device_fp_capability_flags_t double_fp;
  /// What half precision provides.
  ol_device_fp_capability_flags_t half_fp;
  /// Elements per vector register, or 0 for a type that the device lacks.
  uint32_t char_width;
  /// The same for short.
  uint32_t short_width;
  /// The same for int.
  uint32_t int_width;
  /// The same for long.
  uint32_t long_width;
  /// The same for float.
  uint32_t float_width;
  /// The same for double.
  uint32_t double_width;
  /// The same for half precision.
  uint32_t half_width;
  /// The driver's own name for the device, such as a CUdevice.
  uintptr_t native_handle;
  /// There is such a name.
  bool has_native_handle;
  /// All groups of a launch can be made to run at once. It needs max_cooperative_groups.
  bool cooperative_launch;
  /// Device memory is ordinary process memory, so other plugins' devices may copy from and to it.
  bool memory_is_host_memory;
  /// Streams reach the memory of the plugin's other devices, and memory that those pinned.
  bool reaches_peers;
  /// Freeing memory and unloading a module wait for running work, so the runtime does these only
  /// while the device is idle or memory is exhausted.
  bool releases_wait_for_device;
  /// The vendor's users expect a copy into pageable memory to be complete when the call returns.
  bool completes_pageable_downloads;
  /// copy takes several rows at once. Otherwise it is called for each row.
  bool copies_rectangles;
  /// The most bytes of pageable memory that a stream with a timeline consumes during copy, without
  /// waiting for earlier work.
  size_t max_inline_upload;
  /// The longest pattern that fill takes. Longer ones become copies.
  size_t max_fill_pattern;
  /// A tool checks kernels' accesses against the driver's allocations, so the runtime allocates
  /// exact sizes and keeps no freed block.
  bool checks_memory;
  /// Other libraries' streams may work on the device's memory. The runtime then calls
  /// wait_for_all_streams before it reuses a freed block, and free has to wait for those streams by
  /// itself.
  bool has_foreign_streams;
  /// The rate of the steady counter that kernels can read, or 0 if there is none.
  uint64_t timer_hertz;
  /// The shared bytes that a group can have in all. 0 stands for shared_memory.
  uint64_t max_shared_memory;
  /// The shared bytes of a compute unit. 0 stands for those of one group.
  uint64_t unit_shared_memory;
  /// The most work-items that a compute unit holds at once. 0 stands for those of one group.
  uint32_t unit_work_items;
  /// The same for groups.
  uint32_t unit_groups;
  /// A compute unit's 32-bit registers, or 0.
  uint32_t unit_registers;
  /// Those that one group can have, or 0.
  uint32_t group_registers;
  /// The bytes that a program's constant variables may take. 0 stands for the largest allocation.
  uint64_t constant_memory;
  /// The bytes of its level 2 cache, or 0.
  uint64_t cache_size;
  /// The bytes of a cache line, or 0.
  uint32_t cache_line_size;
  /// The bits of its memory's bus, or 0.
  uint32_t memory_bus_width;
  /// Such as 0000:3b:00.0, if it has one.
  const char *pci_address;
  /// Bit N is set if its kernels can use the device memory of another adapter, the Nth.
  uint64_t accessible_peers;
  /// How many copies can run beside kernels, or 0.
  uint32_t copy_engines;
  /// Its memory corrects errors.
  bool corrects_errors;
  /// Its memory is physically the host's.
  bool is_integrated;
  /// Its atomics on pinned memory are atomic against the host's.
  bool has_host_atomics;
  /// Managed memory moves to the side that uses it.
  bool migrates_managed_memory;
  /// Its kernels can use all of the process's memory.
  bool reaches_pageable_memory;
} ol_plugin_device_info_t;

/// Memory that the runtime did not allocate but the driver knows.
typedef struct ol_plugin_foreign_memory_t {
  /// What it is for.
  ol_plugin_memory_kind_t memory_kind;
  /// Its start.
  uintptr_t address;
  /// Its bytes.
  size_t size;
  /// Its owner's position among the adapters.
  size_t adapter;
} ol_plugin_foreign_memory_t;

/// A parameter's place in the argument buffer. Closed: it gets no more fields.
typedef struct ol_plugin_parameter_t {
  /// Where it starts.
  size_t offset;
  /// Its bytes.
  size_t size;
} ol_plugin_parameter_t;

/// A kernel that is ready to launch. It arrives with the device's limits.
typedef struct ol_plugin_kernel_t {
  /// What other functions get as Kernel.
  void *handle;
  /// In ascending order. They last as long as the kernel.
  const ol_plugin_parameter_t *parameters;
  /// How many there are.
  size_t parameter_count;
  /// The image tells the parameters, so launches are checked against them.
  bool describes_parameters;
  /// Launches need an assert log.
  bool logs_asserts;
  /// The shared bytes that it declares.
  uint32_t static_shared;
  /// The shared bytes that a launch may add.
  uint32_t max_dynamic_shared;
  /// The most work-items in a group.
  uint32_t max_group_size;
  /// The only group size that it was compiled for, or zeros if any will do.
  ol_dimensions_t required_group_size;
  /// Its groups run in clusters of this many along each axis: ones at first. Zeros mean that it
  /// needs clusters which the device cannot form.
  ol_dimensions_t cluster_size;
  /// The 32-bit registers that each work-item takes, or 0.
  uint32_t registers;
  /// The bytes that each work-item takes for its stack, or 0.
  uint32_t private_memory;
  /// The work-items that run in step. 0 stands for the device's number.
  uint32_t lanes;
} ol_plugin_kernel_t;

/// A stream, which runs work in order.
typedef struct ol_plugin_stream_t {
  /// What other functions get as Stream.
  void *handle;
  /// Calls only submit work, which then makes progress without further calls. Otherwise each call
  /// returns when its work is done.
  bool has_timeline;
} ol_plugin_stream_t;

/// A launch that fits its kernel.
typedef struct ol_plugin_launch_t {
  /// The groups along each axis.
  ol_dimensions_t groups;
  /// The work-items of a group along each axis.
  ol_dimensions_t group_size;
  /// Shared bytes per group, beyond the kernel's own.
  uint32_t dynamic_shared;
  /// All groups must run at the same time.
  bool cooperative;
  /// In C struct layout, at any alignment.
  const void *arguments;
  /// Where the kernel describes its parameters, the end of the last.
  size_t arguments_size;
  /// For a kernel that logs asserts, its queue's log in pinned memory. Otherwise 0.
  uintptr_t assert_log;
  /// What marks this launch's entry in that log.
  uint64_t assert_ticket;
} ol_plugin_launch_t;

/// Rows of memory. Closed: it gets no more fields.
typedef struct ol_plugin_region_t {
  /// The start of the first.
  uintptr_t address;
  /// The bytes from one to the next.
  size_t pitch;
  /// Who can reach them.
  ol_plugin_space_t space;
} ol_plugin_region_t;

/// A copy. It is never empty, and contiguous rows arrive as one.
typedef struct ol_plugin_transfer_t {
  /// Where to.
  ol_plugin_region_t destination;
  /// Where from.
  ol_plugin_region_t source;
  /// The bytes per row.
  size_t width;
  /// The rows: 1, unless the device copies rectangles.
  size_t height;
} ol_plugin_transfer_t;

/// A fill. Each row starts the pattern anew, and holds a whole number of it. Nothing need be
/// aligned.
typedef struct ol_plugin_fill_t {
  /// What to fill.
  ol_plugin_region_t destination;
  /// The bytes per row.
  size_t width;
  /// The rows.
  size_t height;
  /// What to repeat.
  const void *pattern;
  /// Its bytes.
  size_t pattern_size;
} ol_plugin_fill_t;

/// Adds an adapter to the runtime's list.
typedef void (*ol_plugin_add_adapter_cb_t)(void *List, void *Adapter);

/// Adds a copy of a name to the runtime's list.
typedef void (*ol_plugin_add_name_cb_t)(void *List, const char *Name);

/// A plugin's functions. Those that are not needed may be null.
typedef struct ol_plugin_table_t {
  /// The table's bytes. Functions beyond them count as null.
  uint32_t size;
  /// The OL_PLUGIN_VERSION that the plugin was built with.
  uint32_t version;

  /// Needed. Starts the driver, and adds an adapter for each device without creating a context on
  /// any. It is called at most once between olInit and the matching olShutDown. An error says why
  /// there are none.
  ol_errc_t (*list_adapters)(ol_plugin_add_adapter_cb_t Add, void *List, ol_plugin_error_t *Error);

  /// Needed. Sets the fields in which the device differs from what Info says.
  ol_errc_t (*describe_adapter)(void *Adapter, ol_plugin_device_info_t *Info,
                                ol_plugin_error_t *Error);

  /// Needed. Checks an image's format and target without loading it. The error is
  /// OL_ERRC_INVALID_BINARY. Of a container's members, the one with the highest rank is loaded; the
  /// rank is 0 at first.
  ol_errc_t (*check_image)(void *Adapter, const void *Image, size_t Size, uint32_t *RankOut,
                           ol_plugin_error_t *Error);

  /// Needed. Allocates memory, aligned to 256, without waiting for queued work.
  /// OL_ERRC_OUT_OF_RESOURCES makes the runtime return its cached blocks and try again.
  ol_errc_t (*allocate)(void *Device, ol_plugin_memory_kind_t Kind, size_t Size,
                        uintptr_t *AddressOut, ol_plugin_error_t *Error);

  /// Needed. Frees an allocation that no unfinished work uses.
  void (*deallocate)(void *Device, ol_plugin_memory_kind_t Kind, uintptr_t Address, size_t Size);

  /// Needed. Copies memory. On a stream with a timeline, at least one side is in the DEVICE space,
  /// and pageable memory appears only as a one-row source within max_inline_upload.
  ol_errc_t (*copy)(void *Stream, const ol_plugin_transfer_t *Transfer, ol_plugin_error_t *Error);

  /// Needed. Loads an image that passed check_image. Its bytes have any alignment.
  ol_errc_t (*load)(void *Device, const void *Image, size_t Size, void **ModuleOut,
                    ol_plugin_error_t *Error);

  /// Needed. Ends a module, after its kernels and the work that uses it.
  void (*unload)(void *Module);

  /// Needed. Finds a kernel and makes it ready, or returns OL_ERRC_NOT_FOUND, which needs no
  /// details. The runtime caches what it finds.
  ol_errc_t (*find_kernel)(void *Module, const char *Name, ol_plugin_kernel_t *KernelOut,
                           ol_plugin_error_t *Error);

  /// Needed. Runs a kernel. Without a timeline, its error is reported by the next sync, and later
  /// work still runs.
  ol_errc_t (*launch)(void *Stream, void *Kernel, const ol_plugin_launch_t *Launch,
                      ol_plugin_error_t *Error);

  /// Names the platform, after list_adapters has succeeded.
  ol_errc_t (*describe_platform)(ol_plugin_platform_info_t *Info, ol_plugin_error_t *Error);

  /// Ends an adapter that was added, even by a list_adapters that then failed.
  void (*release_adapter)(void *Adapter);

  /// Called when the device is first used. Without it, Device is the adapter.
  ol_errc_t (*open_device)(void *Adapter, void **DeviceOut, ol_plugin_error_t *Error);

  /// Ends a device, after all that was made on it.
  void (*close_device)(void *Device);

  /// The driver's context, or 0.
  uintptr_t (*native_context)(void *Device);

  /// Page-locks host memory, and gives the address at which the device reaches it. Pinned ranges
  /// never overlap, but may share a page. Without it, or if that address is left 0, the runtime
  /// copies the range in queue order as pageable memory, and kernels cannot reach it.
  ol_errc_t (*pin)(void *Device, uintptr_t Address, size_t Size, uintptr_t *DeviceAddressOut,
                   ol_plugin_error_t *Error);

  /// Undoes a pin of exactly this range, which no unfinished work uses.
  void (*unpin)(void *Device, uintptr_t Address, size_t Size);

  /// Whether the driver knows an address outside the runtime's allocations. If not, the address is
  /// refused as device memory, and counts as pageable on the host side of a copy.
  bool (*locate)(void *Device, uintptr_t Address, ol_plugin_foreign_memory_t *MemoryOut);

  /// Finds a global, or returns OL_ERRC_NOT_FOUND.
  ol_errc_t (*find_global)(void *Module, const char *Name, uintptr_t *AddressOut, size_t *SizeOut,
                           ol_plugin_error_t *Error);

  /// Adds the program's own kernels or globals, for olIterateSymbols and for hints after a miss.
  ol_errc_t (*list_symbols)(void *Module, ol_symbol_kind_t Kind, ol_plugin_add_name_cb_t Add,
                            void *List, ol_plugin_error_t *Error);

  /// Finds a kernel to run as one work-item before the program is handed out, or returns
  /// OL_ERRC_NOT_FOUND.
  ol_errc_t (*find_constructor)(void *Module, ol_plugin_kernel_t *KernelOut,
                                ol_plugin_error_t *Error);

  /// The same for the program's end. It is called right after load.
  ol_errc_t (*find_destructor)(void *Module, ol_plugin_kernel_t *KernelOut,
                               ol_plugin_error_t *Error);

  /// Ends a kernel that was found. Its launches may not have finished yet.
  void (*release_kernel)(void *Kernel);

  /// The group size that keeps the device fullest.
  ol_errc_t (*best_group_size)(void *Kernel, uint32_t DynamicShared, uint32_t *SizeOut,
                               ol_plugin_error_t *Error);

  /// How many groups can run at the same time.
  ol_errc_t (*max_cooperative_groups)(void *Kernel, uint32_t GroupSize, uint32_t DynamicShared,
                                      uint32_t *GroupsOut, ol_plugin_error_t *Error);

  /// Without it, Stream is the device, has no timeline, and gets the calls of all queues, which may
  /// overlap.
  ol_errc_t (*create_stream)(void *Device, ol_plugin_stream_t *StreamOut, ol_plugin_error_t *Error);

  /// Ends an idle stream that create_stream made.
  void (*destroy_stream)(void *Stream);

  /// Fills memory with a pattern within max_fill_pattern. Without it, fills become copies.
  ol_errc_t (*fill)(void *Stream, const ol_plugin_fill_t *Fill, ol_plugin_error_t *Error);

  /// Hints that managed memory will next be used by the device, or by the host.
  ol_errc_t (*prefetch)(void *Stream, uintptr_t Address, size_t Size, bool ToDevice,
                        ol_plugin_error_t *Error);

  /// Needed for a timeline. Whether all submitted work has finished, and its output is printed. It
  /// never blocks.
  ol_errc_t (*is_idle)(void *Stream, bool *IdleOut, ol_plugin_error_t *Error);

  /// Needed for a timeline. Adds a marker behind the submitted work. Only a timed one is asked for
  /// its time.
  ol_errc_t (*mark)(void *Stream, bool Timed, void **MarkerOut, ol_plugin_error_t *Error);

  /// Needed for a timeline. Makes later work wait for a marker of another stream of this device, or
  /// of a peer. All work before the marker has been submitted.
  ol_errc_t (*wait_for)(void *Stream, void *Marker, ol_plugin_error_t *Error);

  /// Needed for a timeline. Whether the work before a marker has finished, and its output is
  /// printed. It never blocks.
  ol_errc_t (*is_reached)(void *Marker, bool *ReachedOut, ol_plugin_error_t *Error);

  /// Needed for a timeline. Sleeps until a marker is reached or the device is lost. The runtime has
  /// already spun.
  ol_errc_t (*wait)(void *Marker, ol_plugin_error_t *Error);

  /// Needed for a timeline. The device time between two timed markers of one device, both reached.
  /// It is negative if End came first.
  ol_errc_t (*milliseconds_between)(void *Start, void *End, double *MillisecondsOut,
                                    ol_plugin_error_t *Error);

  /// Needed for a timeline. Ends a marker. It may not have been reached, and a stream may still be
  /// waiting for it.
  void (*release_marker)(void *Marker);

  /// The driver's stream behind one with a timeline, or 0. A plugin that gives it out has hold as
  /// well.
  uintptr_t (*native_stream)(void *Stream);

  /// Keeps later work, also that of other libraries, from starting until the hold is released.
  ol_errc_t (*hold)(void *Stream, void **HoldOut, ol_plugin_error_t *Error);

  /// Lets a stream go on. The holds of one stream are released in order.
  void (*release_hold)(void *Hold);

  /// Called instead of list_adapters unless OFFLOAD_PLUGINS names the plugin, with the PCI vendor
  /// ids of the GPUs that earlier plugins list. A plugin that serves several vendors leaves those
  /// out, so that no GPU is listed twice. Without it, list_adapters is always called.
  ol_errc_t (*list_default_adapters)(const uint32_t *ServedVendors, size_t Count,
                                     ol_plugin_add_adapter_cb_t Add, void *List,
                                     ol_plugin_error_t *Error);

  /// Whether another library records a native stream's work into a graph, instead of letting it
  /// run. Meanwhile is_idle, mark, wait_for and hold give OL_ERRC_UNSUPPORTED, and the stream stays
  /// usable. It never blocks.
  bool (*is_captured)(void *Stream);

  /// Waits for the work that any stream of the device has so far, other libraries' streams
  /// included. A plugin needs it if other libraries can work on its memory.
  ol_errc_t (*wait_for_all_streams)(void *Device, ol_plugin_error_t *Error);

  /// The same wait for the runtime's background work, which may also wait for later work, or
  /// decline. It must hold up no other thread's calls. Without it, wait_for_all_streams must not
  /// either.
  ol_errc_t (*await_quiet)(void *Device, bool *HasWaitedOut, ol_plugin_error_t *Error);

  /// Called when the device has just been idle, for a plugin whose await_quiet uses something up.
  /// It may wait like free.
  void (*renew_quiet_waits)(void *Device);

  /// Frees device memory that no library's work uses, without waiting for any stream. It tells
  /// whether it could.
  bool (*free_at_once)(void *Device, uintptr_t Address);

  /// The bytes of device memory that can still be allocated.
  ol_errc_t (*available_memory)(void *Device, uint64_t *BytesOut, ol_plugin_error_t *Error);

  /// What the device sets aside for its kernels. It is UNSUPPORTED for a limit that the device
  /// lacks.
  ol_errc_t (*get_limit)(void *Device, ol_device_limit_t Limit, size_t *BytesOut,
                         ol_plugin_error_t *Error);

  /// Changes that for later launches.
  ol_errc_t (*set_limit)(void *Device, ol_device_limit_t Limit, size_t Bytes,
                         ol_plugin_error_t *Error);
} ol_plugin_table_t;

/// What a plugin defines. The table lasts as long as the process, and the library is never closed.
/// The runtime skips a table whose version is above RuntimeVersion, so a plugin that wants to serve
/// older runtimes returns one that keeps to their version.
__attribute__((visibility("default")))
const ol_plugin_table_t *olGetPluginTable(uint32_t RuntimeVersion);

/// Writes an error's details as printf would, and returns Code.
__attribute__((format(printf, 3, 4)))
static inline ol_errc_t ol_plugin_fail(ol_plugin_error_t *Error, ol_errc_t Code,
                                       const char *Format, ...) {
  va_list Arguments;
  va_start(Arguments, Format);
  vsnprintf(Error->details, Error->capacity, Format, Arguments);
  va_end(Arguments);
  return Code;
}

#ifdef __cplusplus
}
#endif

#endif
