// The offload C API. Generated from tablegen/tables: do not edit.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Every function returns OL_SUCCESS or an error, and is thread-safe. All but olInit return
// OL_ERRC_UNINITIALIZED outside olInit and olShutDown, and those that need the device return
// OL_ERRC_DEVICE_LOST once it is lost. Each has a twin, NAMEWithCodeLoc, that also takes the place
// in the user's source that the call is made for, or NULL.

#ifndef OFFLOAD_API_H
#define OFFLOAD_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef OL_APICALL
#define OL_APICALL
#endif
#ifndef OL_APIEXPORT
#define OL_APIEXPORT
#endif

#ifdef __cplusplus
extern "C" {
#endif

/// OL_SUCCESS, or a failure.
typedef const struct ol_error_struct_t *ol_result_t;

// ---- Results and start-up ----

/// The result of a call that succeeded.
#ifndef OL_SUCCESS
#define OL_SUCCESS NULL
#endif

/// Major number of the API's version.
#ifndef OL_VERSION_MAJOR
#define OL_VERSION_MAJOR 0
#endif

/// Minor number of the API's version.
#ifndef OL_VERSION_MINOR
#define OL_VERSION_MINOR 0
#endif

/// Patch number of the API's version.
#ifndef OL_VERSION_PATCH
#define OL_VERSION_PATCH 1
#endif

/// Reserved: no function takes a context.
typedef struct ol_context_impl_t *ol_context_handle_t;

/// Why a call failed.
typedef enum ol_errc_t {
  /// No failure. A successful call returns NULL instead.
  OL_ERRC_SUCCESS = 0,
  /// A fault inside the library.
  OL_ERRC_UNKNOWN = 1,
  /// The operating system refused a file operation.
  OL_ERRC_HOST_IO = 2,
  /// An image is damaged, or made for another device.
  OL_ERRC_INVALID_BINARY = 3,
  /// A required pointer is null.
  OL_ERRC_INVALID_NULL_POINTER = 4,
  /// An argument is wrong, such as a stray address or a stale program or symbol.
  OL_ERRC_INVALID_ARGUMENT = 5,
  /// There is no such symbol or allocation.
  OL_ERRC_NOT_FOUND = 6,
  /// Memory or another resource is used up.
  OL_ERRC_OUT_OF_RESOURCES = 7,
  /// A size is zero, past a limit, or past the end of an allocation.
  OL_ERRC_INVALID_SIZE = 8,
  /// A value is none of its type's enumerators or flags.
  OL_ERRC_INVALID_ENUMERATION = 9,
  /// A program that the driver needs is not installed.
  OL_ERRC_HOST_TOOL_NOT_FOUND = 10,
  /// The driver refused a value.
  OL_ERRC_INVALID_VALUE = 11,
  /// The back end lacks this for now.
  OL_ERRC_UNIMPLEMENTED = 12,
  /// The device cannot do this, or not from here.
  OL_ERRC_UNSUPPORTED = 13,
  /// An image could not be assembled.
  OL_ERRC_ASSEMBLE_FAILURE = 14,
  /// An image could not be compiled for the device.
  OL_ERRC_COMPILE_FAILURE = 15,
  /// An image refers to something that is not there.
  OL_ERRC_LINK_FAILURE = 16,
  /// The driver failed for a reason of its own.
  OL_ERRC_BACKEND_FAILURE = 17,
  /// No olInit is in force.
  OL_ERRC_UNINITIALIZED = 18,
  /// A required handle is null.
  OL_ERRC_INVALID_NULL_HANDLE = 19,
  /// The handle is no live platform.
  OL_ERRC_INVALID_PLATFORM = 20,
  /// The handle is no live device, or the wrong one for the other arguments.
  OL_ERRC_INVALID_DEVICE = 21,
  /// The handle is no live queue.
  OL_ERRC_INVALID_QUEUE = 22,
  /// The handle is no live event.
  OL_ERRC_INVALID_EVENT = 23,
  /// The call needs a symbol of the other kind.
  OL_ERRC_SYMBOL_KIND = 24,
  /// A kernel failed an assert, or trapped on the CPU device. The device stays usable.
  OL_ERRC_DEVICE_ASSERT = 0x1000,
  /// The device faulted and runs nothing more. Its handles can still be released.
  OL_ERRC_DEVICE_LOST = 0x1001,
  OL_ERRC_LAST = 25,
  OL_ERRC_FORCE_UINT32 = 0x7fffffff
} ol_errc_t;

/// A failure. The library owns it, and it lives as long as the process.
typedef struct ol_error_struct_t {
  /// The kind of failure.
  ol_errc_t Code;
  /// Its cause, with the values involved.
  const char *Details;
} ol_error_struct_t;

/// The place in a user's source that a call is made for.
typedef struct ol_code_location_t {
  /// The enclosing function.
  const char *FunctionName;
  /// The file.
  const char *SourceFile;
  /// The line.
  uint32_t LineNumber;
  /// The column.
  uint32_t ColumnNumber;
} ol_code_location_t;

/// A count for each of three axes.
typedef struct ol_dimensions_t {
  /// The axis that varies fastest.
  uint32_t x;
  /// The second axis.
  uint32_t y;
  /// The third axis.
  uint32_t z;
} ol_dimensions_t;

/// Starts the library, or adds a reference to it.
/// No driver is touched until devices are listed.
/// @retval OL_ERRC_HOST_IO The file that OFFLOAD_PROFILE names cannot be written.
OL_APIEXPORT ol_result_t OL_APICALL olInit(void);
OL_APIEXPORT ol_result_t OL_APICALL olInitWithCodeLoc(ol_code_location_t *CodeLocation);

/// Drops a reference that olInit added.
/// The last one waits for all queued work, runs the destructors of loaded programs, and releases
/// every handle, allocation and registration. olInit may follow.
/// @retval OL_ERRC_UNSUPPORTED A host function would drop the last reference.
OL_APIEXPORT ol_result_t OL_APICALL olShutDown(void);
OL_APIEXPORT ol_result_t OL_APICALL olShutDownWithCodeLoc(ol_code_location_t *CodeLocation);

/// Starts the timeline that OFFLOAD_PROFILE would, unless one is being written.
/// Call it before creating queues, so that each gets a track of its own.
/// @param Path The file. %p stands for the process id.
/// @retval OL_ERRC_INVALID_NULL_POINTER Path is null.
/// @retval OL_ERRC_HOST_IO The file cannot be written.
OL_APIEXPORT ol_result_t OL_APICALL olStartProfile(const char *Path);
OL_APIEXPORT ol_result_t OL_APICALL olStartProfileWithCodeLoc(
    const char *Path,
    ol_code_location_t *CodeLocation);

/// Begins a slice on the calling thread's track of the profile. Without a profile it does nothing.
/// Calls within the range, and the work that they enqueue, show its name. Unless they have a code
/// location of their own, they show that of the range too.
/// @param Name What the slice is called.
/// @param Details Shown among its arguments, unless it is empty.
/// @retval OL_ERRC_INVALID_NULL_POINTER Name is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER Details is null.
OL_APIEXPORT ol_result_t OL_APICALL olPushRange(const char *Name, const char *Details);
OL_APIEXPORT ol_result_t OL_APICALL olPushRangeWithCodeLoc(
    const char *Name,
    const char *Details,
    ol_code_location_t *CodeLocation);

/// Ends the calling thread's latest range, if it has one.
OL_APIEXPORT ol_result_t OL_APICALL olPopRange(void);
OL_APIEXPORT ol_result_t OL_APICALL olPopRangeWithCodeLoc(ol_code_location_t *CodeLocation);

// ---- Platforms and devices ----

/// A driver and the devices that it serves.
typedef struct ol_platform_impl_t *ol_platform_handle_t;

/// A GPU, the CPU device, or the Host device that stands for process memory.
typedef struct ol_device_impl_t *ol_device_handle_t;

/// The driver interface behind a platform.
typedef enum ol_platform_backend_t {
  /// None of the others.
  OL_PLATFORM_BACKEND_UNKNOWN = 0,
  /// NVIDIA's driver API.
  OL_PLATFORM_BACKEND_CUDA = 1,
  /// AMD's HSA runtime.
  OL_PLATFORM_BACKEND_AMDGPU = 2,
  /// Intel's Level Zero.
  OL_PLATFORM_BACKEND_LEVEL_ZERO = 3,
  /// The platform of the Host device.
  OL_PLATFORM_BACKEND_HOST = 4,
  /// The platform of the CPU device.
  OL_PLATFORM_BACKEND_CPU = 0x1000,
  /// Vulkan's compute queues.
  OL_PLATFORM_BACKEND_VULKAN = 0x1001,
  OL_PLATFORM_BACKEND_LAST = 5,
  OL_PLATFORM_BACKEND_FORCE_UINT32 = 0x7fffffff
} ol_platform_backend_t;

/// What can be asked of a platform.
typedef enum ol_platform_info_t {
  /// [char[]] Its name.
  OL_PLATFORM_INFO_NAME = 0,
  /// [char[]] Who provides it.
  OL_PLATFORM_INFO_VENDOR_NAME = 1,
  /// [char[]] Its version.
  OL_PLATFORM_INFO_VERSION = 2,
  /// [ol_platform_backend_t] The driver interface behind it.
  OL_PLATFORM_INFO_BACKEND = 3,
  OL_PLATFORM_INFO_LAST = 4,
  OL_PLATFORM_INFO_FORCE_UINT32 = 0x7fffffff
} ol_platform_info_t;

/// What a device is.
typedef enum ol_device_type_t {
  /// For filters: the preferred type. No device reports it.
  OL_DEVICE_TYPE_DEFAULT = 0,
  /// For filters: any type. No device reports it.
  OL_DEVICE_TYPE_ALL = 1,
  /// A GPU or another accelerator.
  OL_DEVICE_TYPE_GPU = 2,
  /// Runs kernels on the processor's cores.
  OL_DEVICE_TYPE_CPU = 3,
  /// Names process memory in copies, and runs nothing.
  OL_DEVICE_TYPE_HOST = 4,
  OL_DEVICE_TYPE_LAST = 5,
  OL_DEVICE_TYPE_FORCE_UINT32 = 0x7fffffff
} ol_device_type_t;

/// What a device's floating-point arithmetic provides.
typedef enum ol_device_fp_capability_flag_t {
  /// Division and square root are correctly rounded.
  OL_DEVICE_FP_CAPABILITY_FLAG_CORRECTLY_ROUNDED_DIVIDE_SQRT = 1,
  /// Rounding to nearest, ties to even.
  OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST = 2,
  /// Rounding towards zero.
  OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO = 4,
  /// Rounding towards either infinity.
  OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF = 8,
  /// Infinities and NaNs.
  OL_DEVICE_FP_CAPABILITY_FLAG_INF_NAN = 16,
  /// Subnormal numbers.
  OL_DEVICE_FP_CAPABILITY_FLAG_DENORM = 32,
  /// Fused multiply-add.
  OL_DEVICE_FP_CAPABILITY_FLAG_FMA = 64,
  /// The arithmetic is done in software.
  OL_DEVICE_FP_CAPABILITY_FLAG_SOFT_FLOAT = 128,
  OL_DEVICE_FP_CAPABILITY_FLAG_LAST = 256,
  OL_DEVICE_FP_CAPABILITY_FLAG_FORCE_UINT32 = 0x7fffffff
} ol_device_fp_capability_flag_t;

/// What can be asked of a device.
typedef enum ol_device_info_t {
  /// [ol_device_type_t] What it is.
  OL_DEVICE_INFO_TYPE = 0,
  /// [ol_platform_handle_t] The platform that serves it.
  OL_DEVICE_INFO_PLATFORM = 1,
  /// [char[]] The driver's name for it.
  OL_DEVICE_INFO_NAME = 2,
  /// [char[]] The name that it is sold under.
  OL_DEVICE_INFO_PRODUCT_NAME = 3,
  /// [char[]] A name that no other device has.
  OL_DEVICE_INFO_UID = 4,
  /// [char[]] Its maker.
  OL_DEVICE_INFO_VENDOR = 5,
  /// [char[]] The version of its driver.
  OL_DEVICE_INFO_DRIVER_VERSION = 6,
  /// [uint32_t] The most work-items in a group.
  OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE = 7,
  /// [ol_dimensions_t] The same for each axis.
  OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION = 8,
  /// [uint32_t] The most work-items in a launch, capped at UINT32_MAX.
  OL_DEVICE_INFO_MAX_WORK_SIZE = 9,
  /// [ol_dimensions_t] The same for each axis.
  OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION = 10,
  /// [uint32_t] Its maker's PCI id, or 0.
  OL_DEVICE_INFO_VENDOR_ID = 11,
  /// [uint32_t] Its multiprocessors or cores.
  OL_DEVICE_INFO_NUM_COMPUTE_UNITS = 12,
  /// [uint32_t] Its top clock in MHz.
  OL_DEVICE_INFO_MAX_CLOCK_FREQUENCY = 13,
  /// [uint32_t] Its memory's clock in MHz.
  OL_DEVICE_INFO_MEMORY_CLOCK_RATE = 14,
  /// [uint32_t] The width of its pointers.
  OL_DEVICE_INFO_ADDRESS_BITS = 15,
  /// [uint64_t] The largest allocation in bytes.
  OL_DEVICE_INFO_MAX_MEM_ALLOC_SIZE = 16,
  /// [uint64_t] Its memory in bytes.
  OL_DEVICE_INFO_GLOBAL_MEM_SIZE = 17,
  /// [uint64_t] The shared bytes per group that any kernel may use.
  OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE = 18,
  /// [ol_device_fp_capability_flags_t] What its float arithmetic provides.
  OL_DEVICE_INFO_SINGLE_FP_CONFIG = 19,
  /// [ol_device_fp_capability_flags_t] The same for double.
  OL_DEVICE_INFO_DOUBLE_FP_CONFIG = 20,
  /// [ol_device_fp_capability_flags_t] The same for half.
  OL_DEVICE_INFO_HALF_FP_CONFIG = 21,
  /// [uint32_t] The chars in one of its vectors.
  OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR = 22,
  /// [uint32_t] The same for short.
  OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_SHORT = 23,
  /// [uint32_t] The same for int.
  OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT = 24,
  /// [uint32_t] The same for long.
  OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG = 25,
  /// [uint32_t] The same for float.
  OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_FLOAT = 26,
  /// [uint32_t] The same for double.
  OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE = 27,
  /// [uint32_t] The same for half.
  OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF = 28,
  /// [uint32_t] The work-items in a warp or wavefront.
  OL_DEVICE_INFO_NUM_LANES = 0x1000,
  /// [bool] Whether it can run all groups of a launch at the same time.
  OL_DEVICE_INFO_COOPERATIVE_LAUNCH_SUPPORT = 0x1001,
  /// [char[]] The target that `offload cc` needs for it, such as sm_90. Empty for Host.
  OL_DEVICE_INFO_TARGET = 0x1002,
  /// [void *] The driver's device; on CUDA the CUdevice, widened. UNSUPPORTED where there is none.
  OL_DEVICE_INFO_NATIVE_HANDLE = 0x1003,
  /// [void *] The driver's context; on CUDA the primary CUcontext. UNSUPPORTED where there is none.
  OL_DEVICE_INFO_NATIVE_CONTEXT = 0x1004,
  /// [uint64_t] The ticks per second of the steady counter that kernels can read: %globaltimer on
  /// NVIDIA GPUs, and the real-time counter on AMD GPUs. 0 where there is none.
  OL_DEVICE_INFO_TIMER_FREQUENCY = 0x1005,
  /// [ol_dimensions_t] The most groups of a launch along each axis.
  OL_DEVICE_INFO_MAX_NUM_GROUPS_PER_DIMENSION = 0x1006,
  /// [uint64_t] The shared bytes that a group can have in all, if the part above
  /// WORK_GROUP_LOCAL_MEM_SIZE is dynamic.
  OL_DEVICE_INFO_MAX_WORK_GROUP_LOCAL_MEM_SIZE = 0x1007,
  /// [uint32_t] The 32-bit registers that a group's work-items can have together, or 0 if unknown.
  OL_DEVICE_INFO_WORK_GROUP_REGISTERS = 0x1008,
  /// [uint32_t] The most work-items that a compute unit holds at once.
  OL_DEVICE_INFO_COMPUTE_UNIT_MAX_WORK_ITEMS = 0x1009,
  /// [uint32_t] The same for groups.
  OL_DEVICE_INFO_COMPUTE_UNIT_MAX_GROUPS = 0x100a,
  /// [uint64_t] The shared bytes that a compute unit has for its groups.
  OL_DEVICE_INFO_COMPUTE_UNIT_LOCAL_MEM_SIZE = 0x100b,
  /// [uint32_t] A compute unit's 32-bit registers, or 0 if unknown.
  OL_DEVICE_INFO_COMPUTE_UNIT_REGISTERS = 0x100c,
  /// [uint64_t] The bytes of device memory that can still be allocated, freed memory in the pool
  /// included. Vulkan knows only this library's use. UNSUPPORTED where a plugin cannot tell.
  OL_DEVICE_INFO_FREE_MEM_SIZE = 0x100d,
  /// [uint64_t] The bytes that a program's constant variables may take.
  OL_DEVICE_INFO_CONSTANT_MEM_SIZE = 0x100e,
  /// [uint64_t] The bytes of its level 2 cache, or 0 if unknown.
  OL_DEVICE_INFO_CACHE_SIZE = 0x100f,
  /// [uint32_t] The bytes of a cache line, or 0 if unknown.
  OL_DEVICE_INFO_CACHE_LINE_SIZE = 0x1010,
  /// [uint32_t] The bits of its memory's bus, or 0 if unknown.
  OL_DEVICE_INFO_MEMORY_BUS_WIDTH = 0x1011,
  /// [uint32_t] How many copies can run beside kernels, or 0 if unknown.
  OL_DEVICE_INFO_NUM_COPY_ENGINES = 0x1012,
  /// [char[]] Its domain, bus, device and function as Linux writes them, such as 0000:3b:00.0.
  /// Empty if unknown.
  OL_DEVICE_INFO_PCI_ADDRESS = 0x1013,
  /// [bool] Whether its memory is known to correct errors.
  OL_DEVICE_INFO_ERROR_CORRECTION = 0x1014,
  /// [bool] Whether its memory is physically the host's.
  OL_DEVICE_INFO_INTEGRATED = 0x1015,
  /// [bool] Whether its atomics on pinned memory are known to be atomic against the host's.
  OL_DEVICE_INFO_HOST_ATOMICS = 0x1016,
  /// [bool] Whether managed memory moves to the side that uses it. Otherwise it stays in the host's
  /// memory.
  OL_DEVICE_INFO_MANAGED_MEM_MIGRATES = 0x1017,
  /// [bool] Whether its kernels can use all of the process's memory: with HMM or ATS on NVIDIA
  /// GPUs, with XNACK on AMD GPUs, and on the CPU device.
  OL_DEVICE_INFO_PAGEABLE_MEMORY_ACCESS = 0x1018,
  OL_DEVICE_INFO_LAST = 29,
  OL_DEVICE_INFO_FORCE_UINT32 = 0x7fffffff
} ol_device_info_t;

/// What a device sets aside for its kernels, in bytes.
typedef enum ol_device_limit_t {
  /// A work-item's stack, in a kernel that recurses or calls through pointers.
  OL_DEVICE_LIMIT_STACK_SIZE = 0,
  /// What kernels can print between two syncs. Set it before loading a program that prints.
  OL_DEVICE_LIMIT_PRINTF_BUFFER_SIZE = 1,
  /// What kernels can get from malloc. Set it before launching one that does.
  OL_DEVICE_LIMIT_HEAP_SIZE = 2,
  OL_DEVICE_LIMIT_LAST = 3,
  OL_DEVICE_LIMIT_FORCE_UINT32 = 0x7fffffff
} ol_device_limit_t;

/// A set of ol_device_fp_capability_flag_t.
typedef uint32_t ol_device_fp_capability_flags_t;

/// Receives a device, and returns whether to go on.
typedef bool (*ol_device_iterate_cb_t)(ol_device_handle_t Device, void *UserData);

/// Calls a function for each device: GPUs first, then the CPU device, and Host last.
/// @param Callback Ends the iteration by returning false.
/// @param UserData May be null. Passed to the callback.
/// @retval OL_ERRC_INVALID_NULL_POINTER Callback is null.
OL_APIEXPORT ol_result_t OL_APICALL olIterateDevices(
    ol_device_iterate_cb_t Callback,
    void *UserData);
OL_APIEXPORT ol_result_t OL_APICALL olIterateDevicesWithCodeLoc(
    ol_device_iterate_cb_t Callback,
    void *UserData,
    ol_code_location_t *CodeLocation);

/// Tells whether one device's kernels can use another's device memory.
/// Such access needs no enabling. Copies work between all devices, whatever the answer.
/// @param Device The device that runs the kernels.
/// @param Peer The device that has the memory.
/// @param[out] CanAccess The answer. It is false if the two are the same.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Device is null.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Peer is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER CanAccess is null.
/// @retval OL_ERRC_INVALID_DEVICE Device is no live device.
/// @retval OL_ERRC_INVALID_DEVICE Peer is no live device.
OL_APIEXPORT ol_result_t OL_APICALL olCanAccessPeer(
    ol_device_handle_t Device,
    ol_device_handle_t Peer,
    bool *CanAccess);
OL_APIEXPORT ol_result_t OL_APICALL olCanAccessPeerWithCodeLoc(
    ol_device_handle_t Device,
    ol_device_handle_t Peer,
    bool *CanAccess,
    ol_code_location_t *CodeLocation);

/// Calls a function for each device that olIterateDevices gives with this back end.
/// For CUDA, AMDGPU, CPU and HOST it starts no other built-in driver.
/// @param Backend That of the devices' platform.
/// @param Callback Ends the iteration by returning false.
/// @param UserData May be null. Passed to the callback.
/// @retval OL_ERRC_INVALID_NULL_POINTER Callback is null.
/// @retval OL_ERRC_INVALID_ENUMERATION Backend is unknown.
OL_APIEXPORT ol_result_t OL_APICALL olIterateBackendDevices(
    ol_platform_backend_t Backend,
    ol_device_iterate_cb_t Callback,
    void *UserData);
OL_APIEXPORT ol_result_t OL_APICALL olIterateBackendDevicesWithCodeLoc(
    ol_platform_backend_t Backend,
    ol_device_iterate_cb_t Callback,
    void *UserData,
    ol_code_location_t *CodeLocation);

/// Tells what a device sets aside for its kernels.
/// @param Device The device to ask.
/// @param Limit Which limit.
/// @param[out] Bytes Its value.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Device is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER Bytes is null.
/// @retval OL_ERRC_INVALID_DEVICE Device is no live device.
/// @retval OL_ERRC_INVALID_ENUMERATION Limit is unknown.
/// @retval OL_ERRC_INVALID_ENUMERATION Limit is unknown.
/// @retval OL_ERRC_UNSUPPORTED The device has no such limit. NVIDIA GPUs have all, and AMD GPUs
/// that of the stack.
OL_APIEXPORT ol_result_t OL_APICALL olGetDeviceLimit(
    ol_device_handle_t Device,
    ol_device_limit_t Limit,
    size_t *Bytes);
OL_APIEXPORT ol_result_t OL_APICALL olGetDeviceLimitWithCodeLoc(
    ol_device_handle_t Device,
    ol_device_limit_t Limit,
    size_t *Bytes,
    ol_code_location_t *CodeLocation);

/// Changes what a device sets aside for its kernels, for later launches.
/// The driver may round the value up, and may wait for the device's running work.
/// @param Device The device.
/// @param Limit Which limit.
/// @param Bytes Its new value.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Device is null.
/// @retval OL_ERRC_INVALID_DEVICE Device is no live device.
/// @retval OL_ERRC_INVALID_ENUMERATION Limit is unknown.
/// @retval OL_ERRC_INVALID_ENUMERATION Limit is unknown.
/// @retval OL_ERRC_UNSUPPORTED The device has no such limit.
/// @retval OL_ERRC_INVALID_VALUE The value is too large, or it is too late to change it.
/// @retval OL_ERRC_OUT_OF_RESOURCES There is no room.
OL_APIEXPORT ol_result_t OL_APICALL olSetDeviceLimit(
    ol_device_handle_t Device,
    ol_device_limit_t Limit,
    size_t Bytes);
OL_APIEXPORT ol_result_t OL_APICALL olSetDeviceLimitWithCodeLoc(
    ol_device_handle_t Device,
    ol_device_limit_t Limit,
    size_t Bytes,
    ol_code_location_t *CodeLocation);

/// Reads one of the properties in ol_platform_info_t.
/// @param Platform The platform to ask.
/// @param PropName The property.
/// @param PropSize Bytes at PropValue.
/// @param[out] PropValue The value. Bytes past it stay untouched.
/// @retval OL_ERRC_INVALID_SIZE PropSize is 0.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Platform is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER PropValue is null.
/// @retval OL_ERRC_INVALID_PLATFORM Platform is no live platform.
/// @retval OL_ERRC_INVALID_ENUMERATION PropName is unknown.
/// @retval OL_ERRC_INVALID_SIZE The value is larger than PropSize. Nothing is written.
OL_APIEXPORT ol_result_t OL_APICALL olGetPlatformInfo(
    ol_platform_handle_t Platform,
    ol_platform_info_t PropName,
    size_t PropSize,
    void *PropValue);
OL_APIEXPORT ol_result_t OL_APICALL olGetPlatformInfoWithCodeLoc(
    ol_platform_handle_t Platform,
    ol_platform_info_t PropName,
    size_t PropSize,
    void *PropValue,
    ol_code_location_t *CodeLocation);

/// Tells how many bytes olGetPlatformInfo writes, a text's NUL included.
/// @param Platform The platform to ask.
/// @param PropName The property.
/// @param[out] PropSizeRet Bytes.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Platform is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER PropSizeRet is null.
/// @retval OL_ERRC_INVALID_PLATFORM Platform is no live platform.
/// @retval OL_ERRC_INVALID_ENUMERATION PropName is unknown.
OL_APIEXPORT ol_result_t OL_APICALL olGetPlatformInfoSize(
    ol_platform_handle_t Platform,
    ol_platform_info_t PropName,
    size_t *PropSizeRet);
OL_APIEXPORT ol_result_t OL_APICALL olGetPlatformInfoSizeWithCodeLoc(
    ol_platform_handle_t Platform,
    ol_platform_info_t PropName,
    size_t *PropSizeRet,
    ol_code_location_t *CodeLocation);

/// Reads one of the properties in ol_device_info_t.
/// @param Device The device to ask.
/// @param PropName The property.
/// @param PropSize Bytes at PropValue.
/// @param[out] PropValue The value. Bytes past it stay untouched.
/// @retval OL_ERRC_INVALID_SIZE PropSize is 0.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Device is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER PropValue is null.
/// @retval OL_ERRC_INVALID_DEVICE Device is no live device.
/// @retval OL_ERRC_INVALID_ENUMERATION PropName is unknown.
/// @retval OL_ERRC_UNSUPPORTED The device has no such native handle, or cannot tell its free
/// memory.
/// @retval OL_ERRC_INVALID_SIZE The value is larger than PropSize. Nothing is written.
OL_APIEXPORT ol_result_t OL_APICALL olGetDeviceInfo(
    ol_device_handle_t Device,
    ol_device_info_t PropName,
    size_t PropSize,
    void *PropValue);
OL_APIEXPORT ol_result_t OL_APICALL olGetDeviceInfoWithCodeLoc(
    ol_device_handle_t Device,
    ol_device_info_t PropName,
    size_t PropSize,
    void *PropValue,
    ol_code_location_t *CodeLocation);

/// Tells how many bytes olGetDeviceInfo writes, a text's NUL included.
/// @param Device The device to ask.
/// @param PropName The property.
/// @param[out] PropSizeRet Bytes.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Device is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER PropSizeRet is null.
/// @retval OL_ERRC_INVALID_DEVICE Device is no live device.
/// @retval OL_ERRC_INVALID_ENUMERATION PropName is unknown.
/// @retval OL_ERRC_UNSUPPORTED The device has no such native handle, or cannot tell its free
/// memory.
OL_APIEXPORT ol_result_t OL_APICALL olGetDeviceInfoSize(
    ol_device_handle_t Device,
    ol_device_info_t PropName,
    size_t *PropSizeRet);
OL_APIEXPORT ol_result_t OL_APICALL olGetDeviceInfoSizeWithCodeLoc(
    ol_device_handle_t Device,
    ol_device_info_t PropName,
    size_t *PropSizeRet,
    ol_code_location_t *CodeLocation);

// ---- Queues and events ----

/// Runs work on one device, in order.
typedef struct ol_queue_impl_t *ol_queue_handle_t;

/// A point in a queue.
typedef struct ol_event_impl_t *ol_event_handle_t;

/// What can be asked of a queue.
typedef enum ol_queue_info_t {
  /// [ol_device_handle_t] The device that it runs on.
  OL_QUEUE_INFO_DEVICE = 0,
  /// [bool] Whether all its work has finished.
  OL_QUEUE_INFO_EMPTY = 1,
  /// [void *] The driver's stream, such as a CUstream, until the queue is destroyed. Work that
  /// others add to it counts as the queue's. UNSUPPORTED where there is none. Asking for it ends
  /// batching.
  OL_QUEUE_INFO_NATIVE_HANDLE = 0x1000,
  /// [bool] Whether it has begun or joined the recording of a graph.
  OL_QUEUE_INFO_IS_RECORDING = 0x1001,
  OL_QUEUE_INFO_LAST = 2,
  OL_QUEUE_INFO_FORCE_UINT32 = 0x7fffffff
} ol_queue_info_t;

/// The options of a queue.
typedef enum ol_queue_flag_t {
  /// Launches gather for some microseconds while the device is busy, and reach the driver together.
  /// A wait that bypasses this API, such as cuCtxSynchronize, may miss them.
  OL_QUEUE_FLAG_BATCH = 1,
  OL_QUEUE_FLAG_LAST = 2,
  OL_QUEUE_FLAG_FORCE_UINT32 = 0x7fffffff
} ol_queue_flag_t;

/// What can be asked of an event.
typedef enum ol_event_info_t {
  /// [ol_queue_handle_t] The queue that it was created on, which may be destroyed by now.
  OL_EVENT_INFO_QUEUE = 0,
  /// [bool] Whether the work before it has finished.
  OL_EVENT_INFO_IS_COMPLETE = 1,
  OL_EVENT_INFO_LAST = 2,
  OL_EVENT_INFO_FORCE_UINT32 = 0x7fffffff
} ol_event_info_t;

/// What an event records.
typedef enum ol_event_flags_t {
  /// Only its completion.
  OL_EVENT_FLAGS_NONE = 0,
  /// Also the device's time, for olGetEventElapsedTime.
  OL_EVENT_FLAGS_ENABLE_PROFILING = 1,
  OL_EVENT_FLAGS_LAST = 2,
  OL_EVENT_FLAGS_FORCE_UINT32 = 0x7fffffff
} ol_event_flags_t;

/// A set of ol_queue_flag_t.
typedef uint32_t ol_queue_flags_t;

/// Work for the host in a queue.
typedef void (*ol_host_function_cb_t)(void *UserData);

/// Creates a queue.
/// @param Device The device that runs its work.
/// @param[out] Queue The queue.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Device is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER Queue is null.
/// @retval OL_ERRC_INVALID_DEVICE Device is no live device.
/// @retval OL_ERRC_UNSUPPORTED The device is Host.
OL_APIEXPORT ol_result_t OL_APICALL olCreateQueue(
    ol_device_handle_t Device,
    ol_queue_handle_t *Queue);
OL_APIEXPORT ol_result_t OL_APICALL olCreateQueueWithCodeLoc(
    ol_device_handle_t Device,
    ol_queue_handle_t *Queue,
    ol_code_location_t *CodeLocation);

/// Creates a queue with options.
/// @param Device The device that runs its work.
/// @param Flags The options.
/// @param[out] Queue The queue.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Device is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER Queue is null.
/// @retval OL_ERRC_INVALID_DEVICE Device is no live device.
/// @retval OL_ERRC_UNSUPPORTED The device is Host.
/// @retval OL_ERRC_INVALID_ENUMERATION A flag is unknown.
OL_APIEXPORT ol_result_t OL_APICALL olCreateQueueWithFlags(
    ol_device_handle_t Device,
    ol_queue_flags_t Flags,
    ol_queue_handle_t *Queue);
OL_APIEXPORT ol_result_t OL_APICALL olCreateQueueWithFlagsWithCodeLoc(
    ol_device_handle_t Device,
    ol_queue_flags_t Flags,
    ol_queue_handle_t *Queue,
    ol_code_location_t *CodeLocation);

/// Destroys a queue without waiting. Its work still runs, and its events stay valid.
/// @param Queue The queue.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Queue is null.
/// @retval OL_ERRC_INVALID_QUEUE Queue is no live queue.
OL_APIEXPORT ol_result_t OL_APICALL olDestroyQueue(ol_queue_handle_t Queue);
OL_APIEXPORT ol_result_t OL_APICALL olDestroyQueueWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_code_location_t *CodeLocation);

/// Waits for the work that has been enqueued so far.
/// @param Queue The queue.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Queue is null.
/// @retval OL_ERRC_INVALID_QUEUE Queue is no live queue.
/// @retval OL_ERRC_DEVICE_ASSERT A kernel failed since the last olSyncQueue. The first failure is
/// reported, once; later work still ran.
/// @retval OL_ERRC_UNSUPPORTED A host function calls it on a queue with unfinished host functions
/// or event waits, such as its own.
OL_APIEXPORT ol_result_t OL_APICALL olSyncQueue(ol_queue_handle_t Queue);
OL_APIEXPORT ol_result_t OL_APICALL olSyncQueueWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_code_location_t *CodeLocation);

/// Tells, without waiting, whether the work enqueued so far has finished. Failed asserts are left
/// for olSyncQueue.
/// @param Queue The queue.
/// @param[out] IsQueueWorkCompleted The answer.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Queue is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER IsQueueWorkCompleted is null.
/// @retval OL_ERRC_INVALID_QUEUE Queue is no live queue.
OL_APIEXPORT ol_result_t OL_APICALL olQueryQueue(
    ol_queue_handle_t Queue,
    bool *IsQueueWorkCompleted);
OL_APIEXPORT ol_result_t OL_APICALL olQueryQueueWithCodeLoc(
    ol_queue_handle_t Queue,
    bool *IsQueueWorkCompleted,
    ol_code_location_t *CodeLocation);

/// Enqueues a function that runs on another thread, after earlier work and before later work.
/// It may block without holding up other queues, and may call this API; a call that could wait for
/// the function itself is UNSUPPORTED. It is skipped once the device is lost.
/// @param Queue The queue.
/// @param Callback The function.
/// @param UserData May be null. Passed to it.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Queue is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER Callback is null.
/// @retval OL_ERRC_INVALID_QUEUE Queue is no live queue.
OL_APIEXPORT ol_result_t OL_APICALL olLaunchHostFunction(
    ol_queue_handle_t Queue,
    ol_host_function_cb_t Callback,
    void *UserData);
OL_APIEXPORT ol_result_t OL_APICALL olLaunchHostFunctionWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_host_function_cb_t Callback,
    void *UserData,
    ol_code_location_t *CodeLocation);

/// Makes a queue's later work wait for events of any queue or device. The caller does not wait.
/// @param Queue The queue that waits.
/// @param Events The events, which may be destroyed afterwards.
/// @param NumEvents How many, which may be 0.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Queue is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER Events is null.
/// @retval OL_ERRC_INVALID_QUEUE Queue is no live queue.
/// @retval OL_ERRC_INVALID_NULL_HANDLE An element is null. No wait is enqueued.
/// @retval OL_ERRC_INVALID_EVENT An element is no live event. No wait is enqueued.
OL_APIEXPORT ol_result_t OL_APICALL olWaitEvents(
    ol_queue_handle_t Queue,
    ol_event_handle_t *Events,
    size_t NumEvents);
OL_APIEXPORT ol_result_t OL_APICALL olWaitEventsWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_event_handle_t *Events,
    size_t NumEvents,
    ol_code_location_t *CodeLocation);

/// Creates an event that completes when the work enqueued so far has finished.
/// @param Queue The queue.
/// @param[out] Event The event.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Queue is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER Event is null.
/// @retval OL_ERRC_INVALID_QUEUE Queue is no live queue.
OL_APIEXPORT ol_result_t OL_APICALL olCreateEvent(
    ol_queue_handle_t Queue,
    ol_event_handle_t *Event);
OL_APIEXPORT ol_result_t OL_APICALL olCreateEventWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_event_handle_t *Event,
    ol_code_location_t *CodeLocation);

/// Creates an event, optionally a timed one, that completes when the work enqueued so far has
/// finished.
/// @param Queue The queue.
/// @param Flags What it records.
/// @param[out] Event The event.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Queue is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER Event is null.
/// @retval OL_ERRC_INVALID_QUEUE Queue is no live queue.
/// @retval OL_ERRC_INVALID_ENUMERATION Flags is unknown.
OL_APIEXPORT ol_result_t OL_APICALL olCreateEventWithFlags(
    ol_queue_handle_t Queue,
    ol_event_flags_t Flags,
    ol_event_handle_t *Event);
OL_APIEXPORT ol_result_t OL_APICALL olCreateEventWithFlagsWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_event_flags_t Flags,
    ol_event_handle_t *Event,
    ol_code_location_t *CodeLocation);

/// Destroys an event. It neither waits nor cancels anything.
/// @param Event The event.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Event is null.
/// @retval OL_ERRC_INVALID_EVENT Event is no live event.
OL_APIEXPORT ol_result_t OL_APICALL olDestroyEvent(ol_event_handle_t Event);
OL_APIEXPORT ol_result_t OL_APICALL olDestroyEventWithCodeLoc(
    ol_event_handle_t Event,
    ol_code_location_t *CodeLocation);

/// Waits until an event is complete.
/// @param Event The event.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Event is null.
/// @retval OL_ERRC_INVALID_EVENT Event is no live event.
/// @retval OL_ERRC_DEVICE_ASSERT A kernel before the event failed, and olSyncQueue had not reported
/// it when the event was created.
/// @retval OL_ERRC_UNSUPPORTED As for olSyncQueue.
OL_APIEXPORT ol_result_t OL_APICALL olSyncEvent(ol_event_handle_t Event);
OL_APIEXPORT ol_result_t OL_APICALL olSyncEventWithCodeLoc(
    ol_event_handle_t Event,
    ol_code_location_t *CodeLocation);

/// Waits for two timed events of one device and gives the device time between them.
/// @param StartEvent The earlier event.
/// @param EndEvent The later event.
/// @param[out] ElapsedTime Milliseconds; negative if EndEvent came first.
/// @retval OL_ERRC_INVALID_NULL_HANDLE StartEvent is null.
/// @retval OL_ERRC_INVALID_NULL_HANDLE EndEvent is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER ElapsedTime is null.
/// @retval OL_ERRC_INVALID_EVENT StartEvent is no live event.
/// @retval OL_ERRC_INVALID_EVENT EndEvent is no live event.
/// @retval OL_ERRC_INVALID_ARGUMENT An event was created without OL_EVENT_FLAGS_ENABLE_PROFILING.
/// @retval OL_ERRC_INVALID_DEVICE The events belong to different devices.
OL_APIEXPORT ol_result_t OL_APICALL olGetEventElapsedTime(
    ol_event_handle_t StartEvent,
    ol_event_handle_t EndEvent,
    float *ElapsedTime);
OL_APIEXPORT ol_result_t OL_APICALL olGetEventElapsedTimeWithCodeLoc(
    ol_event_handle_t StartEvent,
    ol_event_handle_t EndEvent,
    float *ElapsedTime,
    ol_code_location_t *CodeLocation);

/// Reads one of the properties in ol_queue_info_t.
/// @param Queue The queue to ask.
/// @param PropName The property.
/// @param PropSize Bytes at PropValue.
/// @param[out] PropValue The value. Bytes past it stay untouched.
/// @retval OL_ERRC_INVALID_SIZE PropSize is 0.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Queue is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER PropValue is null.
/// @retval OL_ERRC_INVALID_QUEUE Queue is no live queue.
/// @retval OL_ERRC_INVALID_ENUMERATION PropName is unknown.
/// @retval OL_ERRC_INVALID_SIZE The value is larger than PropSize. Nothing is written.
OL_APIEXPORT ol_result_t OL_APICALL olGetQueueInfo(
    ol_queue_handle_t Queue,
    ol_queue_info_t PropName,
    size_t PropSize,
    void *PropValue);
OL_APIEXPORT ol_result_t OL_APICALL olGetQueueInfoWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_queue_info_t PropName,
    size_t PropSize,
    void *PropValue,
    ol_code_location_t *CodeLocation);

/// Tells how many bytes olGetQueueInfo writes, a text's NUL included.
/// @param Queue The queue to ask.
/// @param PropName The property.
/// @param[out] PropSizeRet Bytes.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Queue is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER PropSizeRet is null.
/// @retval OL_ERRC_INVALID_QUEUE Queue is no live queue.
/// @retval OL_ERRC_INVALID_ENUMERATION PropName is unknown.
OL_APIEXPORT ol_result_t OL_APICALL olGetQueueInfoSize(
    ol_queue_handle_t Queue,
    ol_queue_info_t PropName,
    size_t *PropSizeRet);
OL_APIEXPORT ol_result_t OL_APICALL olGetQueueInfoSizeWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_queue_info_t PropName,
    size_t *PropSizeRet,
    ol_code_location_t *CodeLocation);

/// Reads one of the properties in ol_event_info_t.
/// @param Event The event to ask.
/// @param PropName The property.
/// @param PropSize Bytes at PropValue.
/// @param[out] PropValue The value. Bytes past it stay untouched.
/// @retval OL_ERRC_INVALID_SIZE PropSize is 0.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Event is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER PropValue is null.
/// @retval OL_ERRC_INVALID_EVENT Event is no live event.
/// @retval OL_ERRC_INVALID_ENUMERATION PropName is unknown.
/// @retval OL_ERRC_INVALID_SIZE The value is larger than PropSize. Nothing is written.
OL_APIEXPORT ol_result_t OL_APICALL olGetEventInfo(
    ol_event_handle_t Event,
    ol_event_info_t PropName,
    size_t PropSize,
    void *PropValue);
OL_APIEXPORT ol_result_t OL_APICALL olGetEventInfoWithCodeLoc(
    ol_event_handle_t Event,
    ol_event_info_t PropName,
    size_t PropSize,
    void *PropValue,
    ol_code_location_t *CodeLocation);

/// Tells how many bytes olGetEventInfo writes, a text's NUL included.
/// @param Event The event to ask.
/// @param PropName The property.
/// @param[out] PropSizeRet Bytes.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Event is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER PropSizeRet is null.
/// @retval OL_ERRC_INVALID_EVENT Event is no live event.
/// @retval OL_ERRC_INVALID_ENUMERATION PropName is unknown.
OL_APIEXPORT ol_result_t OL_APICALL olGetEventInfoSize(
    ol_event_handle_t Event,
    ol_event_info_t PropName,
    size_t *PropSizeRet);
OL_APIEXPORT ol_result_t OL_APICALL olGetEventInfoSizeWithCodeLoc(
    ol_event_handle_t Event,
    ol_event_info_t PropName,
    size_t *PropSizeRet,
    ol_code_location_t *CodeLocation);

// ---- Memory ----

/// Where an allocation lives.
typedef enum ol_alloc_type_t {
  /// Pinned host memory that kernels can reach.
  OL_ALLOC_TYPE_HOST = 0,
  /// Device memory, which the host must not dereference.
  OL_ALLOC_TYPE_DEVICE = 1,
  /// Memory that host and device both dereference.
  OL_ALLOC_TYPE_MANAGED = 2,
  OL_ALLOC_TYPE_LAST = 3,
  OL_ALLOC_TYPE_FORCE_UINT32 = 0x7fffffff
} ol_alloc_type_t;

/// What can be asked of an allocation.
typedef enum ol_mem_info_t {
  /// [ol_device_handle_t] The device that it was allocated on.
  OL_MEM_INFO_DEVICE = 0,
  /// [void *] Its first byte.
  OL_MEM_INFO_BASE = 1,
  /// [size_t] The size that was asked for.
  OL_MEM_INFO_SIZE = 2,
  /// [ol_alloc_type_t] Where it lives.
  OL_MEM_INFO_TYPE = 3,
  OL_MEM_INFO_LAST = 4,
  OL_MEM_INFO_FORCE_UINT32 = 0x7fffffff
} ol_mem_info_t;

/// Where olMemPrefetch moves memory.
typedef enum ol_mem_migration_flag_t {
  /// To the queue's device.
  OL_MEM_MIGRATION_FLAG_HOST_TO_DEVICE = 1,
  /// To the host.
  OL_MEM_MIGRATION_FLAG_DEVICE_TO_HOST = 2,
  OL_MEM_MIGRATION_FLAG_LAST = 4,
  OL_MEM_MIGRATION_FLAG_FORCE_UINT32 = 0x7fffffff
} ol_mem_migration_flag_t;

/// Options of olMemRegister. They are ignored: a range is pinned for as long as it is registered.
typedef uint32_t ol_memory_register_flags_t;

/// A set of ol_mem_migration_flag_t.
typedef uint32_t ol_mem_migration_flags_t;

/// Allocates memory, aligned to 256 bytes and not zeroed.
/// All devices share one address space, so live allocations never overlap.
/// @param Device The device that will use it.
/// @param Type Where it lives.
/// @param Size Bytes.
/// @param[out] AllocationOut The address.
/// @retval OL_ERRC_INVALID_SIZE Size is 0.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Device is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER AllocationOut is null.
/// @retval OL_ERRC_INVALID_DEVICE Device is no live device.
/// @retval OL_ERRC_INVALID_ENUMERATION Type is unknown.
/// @retval OL_ERRC_OUT_OF_RESOURCES There is no room, even after queued work has let go of freed
/// memory.
/// @retval OL_ERRC_UNSUPPORTED The device is Host.
OL_APIEXPORT ol_result_t OL_APICALL olMemAlloc(
    ol_device_handle_t Device,
    ol_alloc_type_t Type,
    size_t Size,
    void **AllocationOut);
OL_APIEXPORT ol_result_t OL_APICALL olMemAllocWithCodeLoc(
    ol_device_handle_t Device,
    ol_alloc_type_t Type,
    size_t Size,
    void **AllocationOut,
    ol_code_location_t *CodeLocation);

/// Allocates like olMemAlloc, at a multiple of a given alignment.
/// @param Device The device that will use it.
/// @param Type Where it lives.
/// @param Size Bytes.
/// @param Alignment A power of two.
/// @param[out] AllocationOut The address.
/// @retval OL_ERRC_INVALID_SIZE Size is 0.
/// @retval OL_ERRC_INVALID_ARGUMENT Alignment is not a power of two.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Device is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER AllocationOut is null.
/// @retval OL_ERRC_INVALID_DEVICE Device is no live device.
/// @retval OL_ERRC_INVALID_ENUMERATION Type is unknown.
/// @retval OL_ERRC_OUT_OF_RESOURCES There is no room.
OL_APIEXPORT ol_result_t OL_APICALL olMemAllocAligned(
    ol_device_handle_t Device,
    ol_alloc_type_t Type,
    size_t Size,
    size_t Alignment,
    void **AllocationOut);
OL_APIEXPORT ol_result_t OL_APICALL olMemAllocAlignedWithCodeLoc(
    ol_device_handle_t Device,
    ol_alloc_type_t Type,
    size_t Size,
    size_t Alignment,
    void **AllocationOut,
    ol_code_location_t *CodeLocation);

/// Allocates rows that each start at a well-aligned address.
/// @param Device The device that will use it.
/// @param Type Where it lives.
/// @param WidthBytes Bytes that each row holds.
/// @param Height Rows.
/// @param[out] PitchOut Bytes from one row to the next. The allocation's size is this times Height.
/// @param[out] AllocationOut The first row.
/// @retval OL_ERRC_INVALID_SIZE WidthBytes is 0.
/// @retval OL_ERRC_INVALID_SIZE Height is 0.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Device is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER PitchOut is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER AllocationOut is null.
/// @retval OL_ERRC_INVALID_DEVICE Device is no live device.
/// @retval OL_ERRC_INVALID_ENUMERATION Type is unknown.
/// @retval OL_ERRC_INVALID_SIZE The size overflows.
/// @retval OL_ERRC_OUT_OF_RESOURCES There is no room.
OL_APIEXPORT ol_result_t OL_APICALL olMemAllocPitch(
    ol_device_handle_t Device,
    ol_alloc_type_t Type,
    size_t WidthBytes,
    size_t Height,
    size_t *PitchOut,
    void **AllocationOut);
OL_APIEXPORT ol_result_t OL_APICALL olMemAllocPitchWithCodeLoc(
    ol_device_handle_t Device,
    ol_alloc_type_t Type,
    size_t WidthBytes,
    size_t Height,
    size_t *PitchOut,
    void **AllocationOut,
    ol_code_location_t *CodeLocation);

/// Frees an allocation without waiting. Work that is already enqueued may still use it.
/// @param Address The address that the allocation returned.
/// @retval OL_ERRC_INVALID_NULL_POINTER Address is null.
/// @retval OL_ERRC_INVALID_ARGUMENT The address is not the start of a live allocation.
OL_APIEXPORT ol_result_t OL_APICALL olMemFree(void *Address);
OL_APIEXPORT ol_result_t OL_APICALL olMemFreeWithCodeLoc(
    void *Address,
    ol_code_location_t *CodeLocation);

/// Allocates like olMemAlloc, for use in a queue's order.
/// It may be memory that the queue's earlier work is still using. The queue's later work may use it
/// at once; the host and other queues only after that earlier work has finished.
/// @param Queue The queue, on whose device it is allocated.
/// @param Type Where it lives.
/// @param Size Bytes.
/// @param[out] AllocationOut The address.
/// @retval OL_ERRC_INVALID_SIZE Size is 0.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Queue is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER AllocationOut is null.
/// @retval OL_ERRC_INVALID_QUEUE Queue is no live queue.
/// @retval OL_ERRC_INVALID_ENUMERATION Type is unknown.
/// @retval OL_ERRC_OUT_OF_RESOURCES There is no room.
OL_APIEXPORT ol_result_t OL_APICALL olMemAllocAsync(
    ol_queue_handle_t Queue,
    ol_alloc_type_t Type,
    size_t Size,
    void **AllocationOut);
OL_APIEXPORT ol_result_t OL_APICALL olMemAllocAsyncWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_alloc_type_t Type,
    size_t Size,
    void **AllocationOut,
    ol_code_location_t *CodeLocation);

/// Frees an allocation behind a queue's work so far, so that olMemAllocAsync on that queue can
/// reuse it at once.
/// All other use of the memory must come before this point in the queue, for example through an
/// event. On a recording queue, the graph keeps the memory.
/// @param Queue The queue.
/// @param Address The address that any allocation returned.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Queue is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER Address is null.
/// @retval OL_ERRC_INVALID_QUEUE Queue is no live queue.
/// @retval OL_ERRC_INVALID_ARGUMENT The address is not the start of a live allocation.
OL_APIEXPORT ol_result_t OL_APICALL olMemFreeAsync(ol_queue_handle_t Queue, void *Address);
OL_APIEXPORT ol_result_t OL_APICALL olMemFreeAsyncWithCodeLoc(
    ol_queue_handle_t Queue,
    void *Address,
    ol_code_location_t *CodeLocation);

/// Gives a device's freed memory back to its driver now, so that other libraries and processes can
/// have it.
/// It waits for the queued work that may still use that memory. What waits for a host function that
/// blocks, or for a captured stream, stays until that has ended.
/// @param Device The device that the memory was allocated on.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Device is null.
/// @retval OL_ERRC_INVALID_DEVICE Device is no live device.
OL_APIEXPORT ol_result_t OL_APICALL olMemTrim(ol_device_handle_t Device);
OL_APIEXPORT ol_result_t OL_APICALL olMemTrimWithCodeLoc(
    ol_device_handle_t Device,
    ol_code_location_t *CodeLocation);

/// Tells whether a device's kernels can use a range of memory at its address.
/// Memory that neither the runtime nor the device's driver knows is taken for pageable memory.
/// @param Device The device that runs the kernels, or Host for the process's own code.
/// @param Ptr The first byte.
/// @param Size Bytes. 0 counts as 1.
/// @param[out] IsAccessible The answer. It is false for freed memory, and for a range that leaves
/// its allocation.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Device is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER Ptr is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER IsAccessible is null.
/// @retval OL_ERRC_INVALID_DEVICE Device is no live device.
OL_APIEXPORT ol_result_t OL_APICALL olMemIsAccessible(
    ol_device_handle_t Device,
    const void *Ptr,
    size_t Size,
    bool *IsAccessible);
OL_APIEXPORT ol_result_t OL_APICALL olMemIsAccessibleWithCodeLoc(
    ol_device_handle_t Device,
    const void *Ptr,
    size_t Size,
    bool *IsAccessible,
    ol_code_location_t *CodeLocation);

/// Copies bytes within or between any devices and the host.
/// Device, pinned, registered and managed memory is copied in queue order. A pageable source is
/// read during the call, so it does not have what a host function that is still queued writes
/// later. On CUDA a pageable destination is complete by then too; elsewhere it is complete at the
/// next sync.
/// @param Queue May be null. A queue of either device, or any queue if both are Host. Without one
/// the call waits for the copy, which is not ordered against any queue.
/// @param DstPtr Where to write.
/// @param DstDevice Its device, or Host for memory that the host can reach.
/// @param SrcPtr Where to read.
/// @param SrcDevice Its device, or Host for memory that the host can reach.
/// @param Size Bytes, which may be 0.
/// @retval OL_ERRC_INVALID_NULL_HANDLE DstDevice is null.
/// @retval OL_ERRC_INVALID_NULL_HANDLE SrcDevice is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER DstPtr is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER SrcPtr is null.
/// @retval OL_ERRC_INVALID_QUEUE Queue is no live queue.
/// @retval OL_ERRC_INVALID_DEVICE DstDevice is no live device.
/// @retval OL_ERRC_INVALID_DEVICE SrcDevice is no live device.
/// @retval OL_ERRC_INVALID_SIZE A range leaves its allocation or global.
/// @retval OL_ERRC_INVALID_ARGUMENT A pointer is freed or is not its device's.
/// @retval OL_ERRC_INVALID_DEVICE The queue belongs to neither device, and not both are Host.
OL_APIEXPORT ol_result_t OL_APICALL olMemcpy(
    ol_queue_handle_t Queue,
    void *DstPtr,
    ol_device_handle_t DstDevice,
    const void *SrcPtr,
    ol_device_handle_t SrcDevice,
    size_t Size);
OL_APIEXPORT ol_result_t OL_APICALL olMemcpyWithCodeLoc(
    ol_queue_handle_t Queue,
    void *DstPtr,
    ol_device_handle_t DstDevice,
    const void *SrcPtr,
    ol_device_handle_t SrcDevice,
    size_t Size,
    ol_code_location_t *CodeLocation);

/// Copies a rectangle under the rules of olMemcpy. Bytes between rows stay untouched.
/// @param Queue May be null. A queue of either device. Without one the call waits.
/// @param Dst The first row to write.
/// @param DstPitch Bytes from one of its rows to the next.
/// @param DstDevice Its device, or Host.
/// @param Src The first row to read.
/// @param SrcPitch Bytes from one of its rows to the next.
/// @param SrcDevice Its device, or Host.
/// @param WidthBytes Bytes per row, which may be 0.
/// @param Height Rows, which may be 0.
/// @retval OL_ERRC_INVALID_NULL_HANDLE DstDevice is null.
/// @retval OL_ERRC_INVALID_NULL_HANDLE SrcDevice is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER Dst is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER Src is null.
/// @retval OL_ERRC_INVALID_QUEUE Queue is no live queue.
/// @retval OL_ERRC_INVALID_DEVICE DstDevice is no live device.
/// @retval OL_ERRC_INVALID_DEVICE SrcDevice is no live device.
/// @retval OL_ERRC_INVALID_SIZE A pitch is below the width, or a rectangle overflows or leaves its
/// allocation.
/// @retval OL_ERRC_INVALID_ARGUMENT As for olMemcpy.
/// @retval OL_ERRC_INVALID_DEVICE The queue belongs to neither device, and not both are Host.
OL_APIEXPORT ol_result_t OL_APICALL olMemcpy2D(
    ol_queue_handle_t Queue,
    void *Dst,
    size_t DstPitch,
    ol_device_handle_t DstDevice,
    const void *Src,
    size_t SrcPitch,
    ol_device_handle_t SrcDevice,
    size_t WidthBytes,
    size_t Height);
OL_APIEXPORT ol_result_t OL_APICALL olMemcpy2DWithCodeLoc(
    ol_queue_handle_t Queue,
    void *Dst,
    size_t DstPitch,
    ol_device_handle_t DstDevice,
    const void *Src,
    size_t SrcPitch,
    ol_device_handle_t SrcDevice,
    size_t WidthBytes,
    size_t Height,
    ol_code_location_t *CodeLocation);

/// Repeats a pattern of any size, at any alignment.
/// @param Queue May be null. A queue of the memory's device. Without one the call waits.
/// @param Ptr Where to start.
/// @param PatternSize Bytes in the pattern.
/// @param PatternPtr The pattern, which is consumed before the call returns.
/// @param FillSize Bytes to write, which may be 0.
/// @retval OL_ERRC_INVALID_SIZE PatternSize is 0.
/// @retval OL_ERRC_INVALID_SIZE FillSize is not a multiple of PatternSize.
/// @retval OL_ERRC_INVALID_NULL_POINTER Ptr is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER PatternPtr is null.
/// @retval OL_ERRC_INVALID_QUEUE Queue is no live queue.
/// @retval OL_ERRC_INVALID_SIZE The range leaves its allocation or global.
/// @retval OL_ERRC_INVALID_ARGUMENT The address is freed, is plain host memory, or is in no
/// allocation.
/// @retval OL_ERRC_INVALID_DEVICE The memory is that of another device than the queue's.
OL_APIEXPORT ol_result_t OL_APICALL olMemFill(
    ol_queue_handle_t Queue,
    void *Ptr,
    size_t PatternSize,
    const void *PatternPtr,
    size_t FillSize);
OL_APIEXPORT ol_result_t OL_APICALL olMemFillWithCodeLoc(
    ol_queue_handle_t Queue,
    void *Ptr,
    size_t PatternSize,
    const void *PatternPtr,
    size_t FillSize,
    ol_code_location_t *CodeLocation);

/// Repeats a pattern in each row of a rectangle. Bytes between rows stay untouched.
/// @param Queue May be null. A queue of the memory's device. Without one the call waits.
/// @param Ptr The first row.
/// @param Pitch Bytes from one row to the next.
/// @param PatternSize Bytes in the pattern.
/// @param PatternPtr The pattern, which is consumed before the call returns.
/// @param WidthBytes Bytes per row, which may be 0.
/// @param Height Rows, which may be 0.
/// @retval OL_ERRC_INVALID_SIZE PatternSize is 0.
/// @retval OL_ERRC_INVALID_SIZE WidthBytes is not a multiple of PatternSize.
/// @retval OL_ERRC_INVALID_NULL_POINTER Ptr is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER PatternPtr is null.
/// @retval OL_ERRC_INVALID_QUEUE Queue is no live queue.
/// @retval OL_ERRC_INVALID_SIZE The pitch is below the width, or the rectangle overflows or leaves
/// its allocation.
/// @retval OL_ERRC_INVALID_ARGUMENT As for olMemFill.
/// @retval OL_ERRC_INVALID_DEVICE The memory is that of another device than the queue's.
OL_APIEXPORT ol_result_t OL_APICALL olMemFill2D(
    ol_queue_handle_t Queue,
    void *Ptr,
    size_t Pitch,
    size_t PatternSize,
    const void *PatternPtr,
    size_t WidthBytes,
    size_t Height);
OL_APIEXPORT ol_result_t OL_APICALL olMemFill2DWithCodeLoc(
    ol_queue_handle_t Queue,
    void *Ptr,
    size_t Pitch,
    size_t PatternSize,
    const void *PatternPtr,
    size_t WidthBytes,
    size_t Height,
    ol_code_location_t *CodeLocation);

/// Hints where managed memory will be used next. Other memory is left alone.
/// @param Queue Orders the move.
/// @param Count Ranges, which may be 0.
/// @param Mems May be null. Their addresses.
/// @param Sizes May be null. Their sizes in bytes.
/// @param Flags The direction. Memory moves to the device unless this is DEVICE_TO_HOST alone.
/// @retval OL_ERRC_INVALID_NULL_POINTER Mems is null although Count is not 0.
/// @retval OL_ERRC_INVALID_NULL_POINTER Sizes is null although Count is not 0.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Queue is null.
/// @retval OL_ERRC_INVALID_QUEUE Queue is no live queue.
/// @retval OL_ERRC_INVALID_ENUMERATION An unknown flag is set.
/// @retval OL_ERRC_INVALID_SIZE A range leaves its allocation.
/// @retval OL_ERRC_INVALID_ARGUMENT A range is freed.
OL_APIEXPORT ol_result_t OL_APICALL olMemPrefetch(
    ol_queue_handle_t Queue,
    size_t Count,
    const void **Mems,
    const size_t *Sizes,
    ol_mem_migration_flags_t Flags);
OL_APIEXPORT ol_result_t OL_APICALL olMemPrefetchWithCodeLoc(
    ol_queue_handle_t Queue,
    size_t Count,
    const void **Mems,
    const size_t *Sizes,
    ol_mem_migration_flags_t Flags,
    ol_code_location_t *CodeLocation);

/// Pins host memory, so that copies of it are asynchronous and kernels can reach it.
/// Registrations are counted per device: a range inside a registered one, or inside a HOST
/// allocation, adds a reference. Ranges may share a page, and a copy may cross a range's edge.
/// @param Device The device that will use it.
/// @param Ptr The first byte.
/// @param Size Bytes.
/// @param Flags Ignored.
/// @param[out] PinnedPtr The address at which the device reaches Ptr.
/// @retval OL_ERRC_INVALID_SIZE Size is 0.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Device is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER Ptr is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER PinnedPtr is null.
/// @retval OL_ERRC_INVALID_DEVICE Device is no live device.
/// @retval OL_ERRC_INVALID_ARGUMENT The range partly overlaps or encloses a registered one, or is
/// not host memory.
/// @retval OL_ERRC_UNSUPPORTED The device is Host.
OL_APIEXPORT ol_result_t OL_APICALL olMemRegister(
    ol_device_handle_t Device,
    void *Ptr,
    size_t Size,
    ol_memory_register_flags_t Flags,
    void **PinnedPtr);
OL_APIEXPORT ol_result_t OL_APICALL olMemRegisterWithCodeLoc(
    ol_device_handle_t Device,
    void *Ptr,
    size_t Size,
    ol_memory_register_flags_t Flags,
    void **PinnedPtr,
    ol_code_location_t *CodeLocation);

/// Drops a reference that olMemRegister added. The last one waits for queued work, then unpins.
/// @param Device The device that it was registered on.
/// @param Ptr Any address inside the range.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Device is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER Ptr is null.
/// @retval OL_ERRC_INVALID_DEVICE Device is no live device.
/// @retval OL_ERRC_INVALID_ARGUMENT The address is not registered on this device.
OL_APIEXPORT ol_result_t OL_APICALL olMemUnregister(ol_device_handle_t Device, void *Ptr);
OL_APIEXPORT ol_result_t OL_APICALL olMemUnregisterWithCodeLoc(
    ol_device_handle_t Device,
    void *Ptr,
    ol_code_location_t *CodeLocation);

/// Reads one of the properties in ol_mem_info_t.
/// @param Ptr Any address inside the allocation.
/// @param PropName The property.
/// @param PropSize Bytes at PropValue.
/// @param[out] PropValue The value. Bytes past it stay untouched.
/// @retval OL_ERRC_INVALID_SIZE PropSize is 0.
/// @retval OL_ERRC_INVALID_NULL_POINTER Ptr is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER PropValue is null.
/// @retval OL_ERRC_INVALID_ENUMERATION PropName is unknown.
/// @retval OL_ERRC_NOT_FOUND The address is in no live allocation.
/// @retval OL_ERRC_INVALID_SIZE The value is larger than PropSize. Nothing is written.
OL_APIEXPORT ol_result_t OL_APICALL olGetMemInfo(
    const void *Ptr,
    ol_mem_info_t PropName,
    size_t PropSize,
    void *PropValue);
OL_APIEXPORT ol_result_t OL_APICALL olGetMemInfoWithCodeLoc(
    const void *Ptr,
    ol_mem_info_t PropName,
    size_t PropSize,
    void *PropValue,
    ol_code_location_t *CodeLocation);

/// Tells how many bytes olGetMemInfo writes, a text's NUL included.
/// @param Ptr Any address inside the allocation.
/// @param PropName The property.
/// @param[out] PropSizeRet Bytes.
/// @retval OL_ERRC_INVALID_NULL_POINTER Ptr is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER PropSizeRet is null.
/// @retval OL_ERRC_INVALID_ENUMERATION PropName is unknown.
/// @retval OL_ERRC_NOT_FOUND The address is in no live allocation.
OL_APIEXPORT ol_result_t OL_APICALL olGetMemInfoSize(
    const void *Ptr,
    ol_mem_info_t PropName,
    size_t *PropSizeRet);
OL_APIEXPORT ol_result_t OL_APICALL olGetMemInfoSizeWithCodeLoc(
    const void *Ptr,
    ol_mem_info_t PropName,
    size_t *PropSizeRet,
    ol_code_location_t *CodeLocation);

// ---- Programs and symbols ----

/// An image loaded on one device, with globals of its own.
typedef struct ol_program_impl_t *ol_program_handle_t;

/// A kernel or a global. It lives as long as its program.
typedef struct ol_symbol_impl_t *ol_symbol_handle_t;

/// What a symbol names.
typedef enum ol_symbol_kind_t {
  /// A function that can be launched.
  OL_SYMBOL_KIND_KERNEL = 0,
  /// A variable in device memory.
  OL_SYMBOL_KIND_GLOBAL_VARIABLE = 1,
  OL_SYMBOL_KIND_LAST = 2,
  OL_SYMBOL_KIND_FORCE_UINT32 = 0x7fffffff
} ol_symbol_kind_t;

/// What can be asked of a symbol.
typedef enum ol_symbol_info_t {
  /// [ol_symbol_kind_t] What it names.
  OL_SYMBOL_INFO_KIND = 0,
  /// [void *] A global's device address.
  OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS = 1,
  /// [size_t] A global's size in bytes.
  OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE = 2,
  /// [char[]] Its name in the image.
  OL_SYMBOL_INFO_NAME = 0x1000,
  /// [uint32_t] A kernel's static shared memory in bytes.
  OL_SYMBOL_INFO_KERNEL_STATIC_BLOCK_MEM_SIZE = 0x1001,
  /// [uint32_t] The largest group that a kernel can be launched with.
  OL_SYMBOL_INFO_KERNEL_MAX_THREADS = 0x1002,
  /// [size_t] How many parameters a kernel has.
  OL_SYMBOL_INFO_KERNEL_NUM_PARAMS = 0x1003,
  /// [size_t[]] Where each parameter starts in the argument buffer.
  OL_SYMBOL_INFO_KERNEL_PARAM_OFFSETS = 0x1004,
  /// [size_t[]] The bytes of each parameter.
  OL_SYMBOL_INFO_KERNEL_PARAM_SIZES = 0x1005,
  /// [uint32_t] The most dynamic shared memory that a kernel can be launched with, in bytes.
  OL_SYMBOL_INFO_KERNEL_MAX_DYNAMIC_BLOCK_MEM_SIZE = 0x1006,
  /// [uint32_t] The 32-bit registers that each work-item of a kernel takes, or 0 if unknown.
  OL_SYMBOL_INFO_KERNEL_NUM_REGISTERS = 0x1007,
  /// [uint32_t] The bytes of memory that each work-item takes for its stack, or 0 if unknown.
  OL_SYMBOL_INFO_KERNEL_PRIVATE_MEM_SIZE = 0x1008,
  /// [uint32_t] The work-items in a kernel's warps. On AMD GPUs a compiler may choose other than
  /// the device's NUM_LANES.
  OL_SYMBOL_INFO_KERNEL_NUM_LANES = 0x1009,
  OL_SYMBOL_INFO_LAST = 3,
  OL_SYMBOL_INFO_FORCE_UINT32 = 0x7fffffff
} ol_symbol_info_t;

/// Receives a symbol, and returns whether to go on.
typedef bool (*ol_symbol_iterate_cb_t)(ol_symbol_handle_t Symbol, void *UserData);

/// Loads an image, or the member of a container that suits the device best, and runs its
/// constructors. The image is trusted code.
/// @param Device The device to load it on.
/// @param ProgData The image, which is not needed after the call.
/// @param ProgDataSize Its size in bytes.
/// @param[out] Program The program.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Device is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER ProgData is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER Program is null.
/// @retval OL_ERRC_INVALID_DEVICE Device is no live device.
/// @retval OL_ERRC_INVALID_BINARY olIsValidBinary says false, or the driver finds the image
/// damaged.
/// @retval OL_ERRC_COMPILE_FAILURE The driver cannot compile it. The details carry its log.
/// @retval OL_ERRC_LINK_FAILURE It needs a symbol that is not there.
/// @retval OL_ERRC_DEVICE_ASSERT A constructor failed.
/// @retval OL_ERRC_UNSUPPORTED The device is Host.
OL_APIEXPORT ol_result_t OL_APICALL olCreateProgram(
    ol_device_handle_t Device,
    const void *ProgData,
    size_t ProgDataSize,
    ol_program_handle_t *Program);
OL_APIEXPORT ol_result_t OL_APICALL olCreateProgramWithCodeLoc(
    ol_device_handle_t Device,
    const void *ProgData,
    size_t ProgDataSize,
    ol_program_handle_t *Program,
    ol_code_location_t *CodeLocation);

/// Checks an image's format and target without loading it.
/// @param Device The device that it should suit.
/// @param ProgData The image.
/// @param ProgDataSize Its size in bytes.
/// @param[out] Valid False if olCreateProgram would refuse it. A valid image may still fail to
/// compile, link or fit.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Device is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER ProgData is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER Valid is null.
/// @retval OL_ERRC_INVALID_DEVICE Device is no live device.
OL_APIEXPORT ol_result_t OL_APICALL olIsValidBinary(
    ol_device_handle_t Device,
    const void *ProgData,
    size_t ProgDataSize,
    bool *Valid);
OL_APIEXPORT ol_result_t OL_APICALL olIsValidBinaryWithCodeLoc(
    ol_device_handle_t Device,
    const void *ProgData,
    size_t ProgDataSize,
    bool *Valid,
    ol_code_location_t *CodeLocation);

/// Destroys a program and its symbols. Work that is already enqueued still runs.
/// It waits only if the program has destructors, which run after the device's queued work.
/// @param Program The program.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Program is null.
/// @retval OL_ERRC_INVALID_ARGUMENT Program is no live program.
/// @retval OL_ERRC_DEVICE_ASSERT A destructor failed. The program is destroyed all the same.
OL_APIEXPORT ol_result_t OL_APICALL olDestroyProgram(ol_program_handle_t Program);
OL_APIEXPORT ol_result_t OL_APICALL olDestroyProgramWithCodeLoc(
    ol_program_handle_t Program,
    ol_code_location_t *CodeLocation);

/// Finds a kernel or a global by name.
/// The same program, name and kind always give the same handle. A repeated look-up takes no lock
/// and allocates nothing.
/// @param Program The program to search.
/// @param Name The name in the image, mangled for C++.
/// @param Kind What it names.
/// @param[out] Symbol The symbol.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Program is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER Name is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER Symbol is null.
/// @retval OL_ERRC_INVALID_ARGUMENT Program is no live program.
/// @retval OL_ERRC_INVALID_ENUMERATION Kind is unknown.
/// @retval OL_ERRC_NOT_FOUND The program has no symbol of this name and kind. The details suggest
/// the nearest names.
OL_APIEXPORT ol_result_t OL_APICALL olGetSymbol(
    ol_program_handle_t Program,
    const char *Name,
    ol_symbol_kind_t Kind,
    ol_symbol_handle_t *Symbol);
OL_APIEXPORT ol_result_t OL_APICALL olGetSymbolWithCodeLoc(
    ol_program_handle_t Program,
    const char *Name,
    ol_symbol_kind_t Kind,
    ol_symbol_handle_t *Symbol,
    ol_code_location_t *CodeLocation);

/// Calls a function for each of a program's kernels or globals, in the order of their names.
/// @param Program The program.
/// @param Kind Which symbols to list.
/// @param Callback Gets the handles that olGetSymbol gives, and ends the iteration by returning
/// false.
/// @param UserData May be null. Passed to the callback.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Program is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER Callback is null.
/// @retval OL_ERRC_INVALID_ARGUMENT Program is no live program.
/// @retval OL_ERRC_INVALID_ENUMERATION Kind is unknown.
OL_APIEXPORT ol_result_t OL_APICALL olIterateSymbols(
    ol_program_handle_t Program,
    ol_symbol_kind_t Kind,
    ol_symbol_iterate_cb_t Callback,
    void *UserData);
OL_APIEXPORT ol_result_t OL_APICALL olIterateSymbolsWithCodeLoc(
    ol_program_handle_t Program,
    ol_symbol_kind_t Kind,
    ol_symbol_iterate_cb_t Callback,
    void *UserData,
    ol_code_location_t *CodeLocation);

/// Reads one of the properties in ol_symbol_info_t.
/// @param Symbol The symbol to ask.
/// @param PropName The property.
/// @param PropSize Bytes at PropValue.
/// @param[out] PropValue The value. Bytes past it stay untouched.
/// @retval OL_ERRC_INVALID_SIZE PropSize is 0.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Symbol is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER PropValue is null.
/// @retval OL_ERRC_INVALID_ARGUMENT Symbol is no live symbol.
/// @retval OL_ERRC_INVALID_ENUMERATION PropName is unknown.
/// @retval OL_ERRC_SYMBOL_KIND The property belongs to the other kind of symbol.
/// @retval OL_ERRC_UNSUPPORTED The image does not describe the kernel's parameters.
/// @retval OL_ERRC_INVALID_SIZE The value is larger than PropSize. Nothing is written.
OL_APIEXPORT ol_result_t OL_APICALL olGetSymbolInfo(
    ol_symbol_handle_t Symbol,
    ol_symbol_info_t PropName,
    size_t PropSize,
    void *PropValue);
OL_APIEXPORT ol_result_t OL_APICALL olGetSymbolInfoWithCodeLoc(
    ol_symbol_handle_t Symbol,
    ol_symbol_info_t PropName,
    size_t PropSize,
    void *PropValue,
    ol_code_location_t *CodeLocation);

/// Tells how many bytes olGetSymbolInfo writes, a text's NUL included.
/// @param Symbol The symbol to ask.
/// @param PropName The property.
/// @param[out] PropSizeRet Bytes.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Symbol is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER PropSizeRet is null.
/// @retval OL_ERRC_INVALID_ARGUMENT Symbol is no live symbol.
/// @retval OL_ERRC_INVALID_ENUMERATION PropName is unknown.
/// @retval OL_ERRC_SYMBOL_KIND The property belongs to the other kind of symbol.
/// @retval OL_ERRC_UNSUPPORTED The image does not describe the kernel's parameters.
OL_APIEXPORT ol_result_t OL_APICALL olGetSymbolInfoSize(
    ol_symbol_handle_t Symbol,
    ol_symbol_info_t PropName,
    size_t *PropSizeRet);
OL_APIEXPORT ol_result_t OL_APICALL olGetSymbolInfoSizeWithCodeLoc(
    ol_symbol_handle_t Symbol,
    ol_symbol_info_t PropName,
    size_t *PropSizeRet,
    ol_code_location_t *CodeLocation);

// ---- Launching kernels ----

/// The last element of a list of launch properties.
#ifndef OL_KERNEL_LAUNCH_PROP_END
#define OL_KERNEL_LAUNCH_PROP_END {OL_KERNEL_LAUNCH_PROP_TYPE_NONE, NULL}
#endif

/// The options of a launch.
typedef enum ol_kernel_launch_prop_type_t {
  /// Ends a list of properties.
  OL_KERNEL_LAUNCH_PROP_TYPE_NONE = 0,
  /// [bool] All groups run at the same time, so they may wait for each other.
  OL_KERNEL_LAUNCH_PROP_TYPE_IS_COOPERATIVE = 1,
  OL_KERNEL_LAUNCH_PROP_TYPE_LAST = 2,
  OL_KERNEL_LAUNCH_PROP_TYPE_FORCE_UINT32 = 0x7fffffff
} ol_kernel_launch_prop_type_t;

/// The shape of a launch. Unused axes are 1.
typedef struct ol_kernel_launch_size_args_t {
  /// Ignored: all three axes always count.
  size_t Dimensions;
  /// Work-groups along each axis.
  ol_dimensions_t NumGroups;
  /// Work-items of a group along each axis.
  ol_dimensions_t GroupSize;
  /// Bytes of dynamic shared memory per group.
  size_t DynSharedMemory;
} ol_kernel_launch_size_args_t;

/// One option of a launch.
typedef struct ol_kernel_launch_prop_t {
  /// Which option.
  ol_kernel_launch_prop_type_t type;
  /// Points to its value.
  void *data;
} ol_kernel_launch_prop_t;

/// Launches a kernel with its arguments in one buffer.
/// @param Queue May be null. Without one the call waits for the kernel, which is not ordered
/// against any queue.
/// @param Device The device of the kernel and the queue.
/// @param Kernel The kernel.
/// @param ArgumentsData May be null. The arguments, laid out as a C struct of the parameters. They
/// are consumed before the call returns.
/// @param ArgumentsSize Their size in bytes. Bytes past the last parameter are ignored.
/// @param LaunchSizeArgs The shape of the launch.
/// @retval OL_ERRC_INVALID_ARGUMENT ArgumentsData is null although ArgumentsSize is not 0.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Device is null.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Kernel is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER LaunchSizeArgs is null.
/// @retval OL_ERRC_INVALID_QUEUE Queue is no live queue.
/// @retval OL_ERRC_INVALID_DEVICE Device is no live device.
/// @retval OL_ERRC_INVALID_ARGUMENT Kernel is no live symbol.
/// @retval OL_ERRC_INVALID_DEVICE The queue or the kernel belongs to another device.
/// @retval OL_ERRC_SYMBOL_KIND The symbol is a global.
/// @retval OL_ERRC_INVALID_ARGUMENT The buffer ends before the last parameter does.
/// @retval OL_ERRC_INVALID_SIZE A count is zero, or a count or the shared memory is past the limit
/// of the device or the kernel.
/// @retval OL_ERRC_DEVICE_ASSERT There is no queue, and the kernel failed.
/// @retval OL_ERRC_UNSUPPORTED The device is Host.
OL_APIEXPORT ol_result_t OL_APICALL olLaunchKernel(
    ol_queue_handle_t Queue,
    ol_device_handle_t Device,
    ol_symbol_handle_t Kernel,
    const void *ArgumentsData,
    size_t ArgumentsSize,
    const ol_kernel_launch_size_args_t *LaunchSizeArgs);
OL_APIEXPORT ol_result_t OL_APICALL olLaunchKernelWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_device_handle_t Device,
    ol_symbol_handle_t Kernel,
    const void *ArgumentsData,
    size_t ArgumentsSize,
    const ol_kernel_launch_size_args_t *LaunchSizeArgs,
    ol_code_location_t *CodeLocation);

/// Launches a kernel with a pointer to each argument, and with options.
/// @param Queue May be null. Without one the call waits for the kernel.
/// @param Device The device of the kernel and the queue.
/// @param Kernel The kernel.
/// @param LaunchSizeArgs The shape of the launch.
/// @param Properties May be null. Options, ended by OL_KERNEL_LAUNCH_PROP_END.
/// @param NumArgs How many arguments.
/// @param ArgPtrs May be null. The address of each argument's value.
/// @param ArgSizes May be null. The bytes of each argument.
/// @retval OL_ERRC_INVALID_ARGUMENT ArgPtrs is null although NumArgs is not 0.
/// @retval OL_ERRC_INVALID_ARGUMENT ArgSizes is null although NumArgs is not 0.
/// @retval OL_ERRC_INVALID_ARGUMENT Just one of ArgPtrs and ArgSizes is null.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Device is null.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Kernel is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER LaunchSizeArgs is null.
/// @retval OL_ERRC_INVALID_QUEUE Queue is no live queue.
/// @retval OL_ERRC_INVALID_DEVICE Device is no live device.
/// @retval OL_ERRC_INVALID_ARGUMENT Kernel is no live symbol.
/// @retval OL_ERRC_INVALID_ARGUMENT The count or a size differs from the kernel's.
/// @retval OL_ERRC_INVALID_NULL_POINTER An element of ArgPtrs, or a property's data, is null.
/// @retval OL_ERRC_INVALID_ENUMERATION A property is unknown.
/// @retval OL_ERRC_INVALID_SIZE A count is zero, a count or the shared memory is past its limit, or
/// a cooperative launch has more groups than can run at once.
/// @retval OL_ERRC_UNSUPPORTED The launch is cooperative and the device cannot do that.
OL_APIEXPORT ol_result_t OL_APICALL olLaunchKernelWithArgs(
    ol_queue_handle_t Queue,
    ol_device_handle_t Device,
    ol_symbol_handle_t Kernel,
    const ol_kernel_launch_size_args_t *LaunchSizeArgs,
    const ol_kernel_launch_prop_t *Properties,
    size_t NumArgs,
    void **ArgPtrs,
    const size_t *ArgSizes);
OL_APIEXPORT ol_result_t OL_APICALL olLaunchKernelWithArgsWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_device_handle_t Device,
    ol_symbol_handle_t Kernel,
    const ol_kernel_launch_size_args_t *LaunchSizeArgs,
    const ol_kernel_launch_prop_t *Properties,
    size_t NumArgs,
    void **ArgPtrs,
    const size_t *ArgSizes,
    ol_code_location_t *CodeLocation);

/// Suggests the group size that keeps the device fullest.
/// @param Device The kernel's device.
/// @param Kernel The kernel.
/// @param SharedMemory Bytes of dynamic shared memory per group.
/// @param[out] GroupSize Work-items per group.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Device is null.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Kernel is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER GroupSize is null.
/// @retval OL_ERRC_INVALID_DEVICE Device is no live device.
/// @retval OL_ERRC_INVALID_ARGUMENT Kernel is no live symbol.
/// @retval OL_ERRC_SYMBOL_KIND The symbol is a global.
/// @retval OL_ERRC_INVALID_DEVICE The kernel belongs to another device.
/// @retval OL_ERRC_INVALID_SIZE The kernel cannot have this much shared memory.
/// @retval OL_ERRC_UNSUPPORTED The device cannot tell.
OL_APIEXPORT ol_result_t OL_APICALL olCalculateOptimalOccupancy(
    ol_device_handle_t Device,
    ol_symbol_handle_t Kernel,
    size_t SharedMemory,
    size_t *GroupSize);
OL_APIEXPORT ol_result_t OL_APICALL olCalculateOptimalOccupancyWithCodeLoc(
    ol_device_handle_t Device,
    ol_symbol_handle_t Kernel,
    size_t SharedMemory,
    size_t *GroupSize,
    ol_code_location_t *CodeLocation);

/// Tells how many groups a cooperative launch may have.
/// @param Device The kernel's device.
/// @param Kernel The kernel.
/// @param LaunchSizeArgs The group size and shared memory. NumGroups is ignored.
/// @param[out] MaxGroupCount Groups over all three axes.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Device is null.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Kernel is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER LaunchSizeArgs is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER MaxGroupCount is null.
/// @retval OL_ERRC_INVALID_DEVICE Device is no live device.
/// @retval OL_ERRC_INVALID_ARGUMENT Kernel is no live symbol.
/// @retval OL_ERRC_SYMBOL_KIND The symbol is a global.
/// @retval OL_ERRC_INVALID_SIZE The kernel cannot have such groups.
/// @retval OL_ERRC_UNSUPPORTED The device cannot launch cooperatively.
OL_APIEXPORT ol_result_t OL_APICALL olGetKernelMaxCooperativeGroupCount(
    ol_device_handle_t Device,
    ol_symbol_handle_t Kernel,
    const ol_kernel_launch_size_args_t *LaunchSizeArgs,
    uint32_t *MaxGroupCount);
OL_APIEXPORT ol_result_t OL_APICALL olGetKernelMaxCooperativeGroupCountWithCodeLoc(
    ol_device_handle_t Device,
    ol_symbol_handle_t Kernel,
    const ol_kernel_launch_size_args_t *LaunchSizeArgs,
    uint32_t *MaxGroupCount,
    ol_code_location_t *CodeLocation);

// ---- Graphs ----

/// Recorded work of one device, which can be launched any number of times.
typedef struct ol_graph_impl_t *ol_graph_handle_t;

/// Makes a queue record its work instead of running it, until olEndGraph.
/// Launches, copies, fills, host functions, untimed events and waits are checked and recorded.
/// Another queue of the device joins the recording by waiting for an event that was created in it.
/// A call that cannot be recorded, such as a sync, gives UNSUPPORTED, and the recording goes on.
/// @param Queue The queue. Its earlier work still runs.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Queue is null.
/// @retval OL_ERRC_INVALID_QUEUE Queue is no live queue.
/// @retval OL_ERRC_UNSUPPORTED The queue is recording already.
OL_APIEXPORT ol_result_t OL_APICALL olBeginGraph(ol_queue_handle_t Queue);
OL_APIEXPORT ol_result_t OL_APICALL olBeginGraphWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_code_location_t *CodeLocation);

/// Ends a recording, on the queues that joined it too, and gives its graph.
/// The graph keeps its programs alive, and the allocations that its copies, fills and kernel
/// arguments point into.
/// @param Queue The queue that olBeginGraph was given.
/// @param[out] Graph The graph.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Queue is null.
/// @retval OL_ERRC_INVALID_NULL_POINTER Graph is null.
/// @retval OL_ERRC_INVALID_QUEUE Queue is no live queue.
/// @retval OL_ERRC_INVALID_ARGUMENT The queue has begun no recording.
OL_APIEXPORT ol_result_t OL_APICALL olEndGraph(ol_queue_handle_t Queue, ol_graph_handle_t *Graph);
OL_APIEXPORT ol_result_t OL_APICALL olEndGraphWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_graph_handle_t *Graph,
    ol_code_location_t *CodeLocation);

/// Enqueues all the work of a graph. On a recording queue, it records that work.
/// @param Queue Any queue of the graph's device.
/// @param Graph The graph.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Queue is null.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Graph is null.
/// @retval OL_ERRC_INVALID_QUEUE Queue is no live queue.
/// @retval OL_ERRC_INVALID_ARGUMENT Graph is no live graph.
/// @retval OL_ERRC_INVALID_DEVICE The queue belongs to another device.
/// @retval OL_ERRC_INVALID_ARGUMENT The graph names memory that has been unregistered, or a program
/// whose destructors have run.
OL_APIEXPORT ol_result_t OL_APICALL olLaunchGraph(ol_queue_handle_t Queue, ol_graph_handle_t Graph);
OL_APIEXPORT ol_result_t OL_APICALL olLaunchGraphWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_graph_handle_t Graph,
    ol_code_location_t *CodeLocation);

/// Gives a graph the work of a new recording of the same shape, and keeps what the driver has
/// prepared for it.
/// Kernels, arguments, sizes and addresses may all differ. Launches of the graph that are enqueued
/// already run as they were.
/// @param Graph The graph to change.
/// @param Source The new recording, which stays as it is and may be destroyed afterwards.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Graph is null.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Source is null.
/// @retval OL_ERRC_INVALID_ARGUMENT Graph is no live graph.
/// @retval OL_ERRC_INVALID_ARGUMENT Source is no live graph.
/// @retval OL_ERRC_INVALID_DEVICE The two belong to different devices.
/// @retval OL_ERRC_INVALID_ARGUMENT They differ in the number, kinds or order of their commands.
/// The graph is unchanged.
OL_APIEXPORT ol_result_t OL_APICALL olUpdateGraph(
    ol_graph_handle_t Graph,
    ol_graph_handle_t Source);
OL_APIEXPORT ol_result_t OL_APICALL olUpdateGraphWithCodeLoc(
    ol_graph_handle_t Graph,
    ol_graph_handle_t Source,
    ol_code_location_t *CodeLocation);

/// Destroys a graph without waiting. Launches of it that are enqueued still run.
/// @param Graph The graph.
/// @retval OL_ERRC_INVALID_NULL_HANDLE Graph is null.
/// @retval OL_ERRC_INVALID_ARGUMENT Graph is no live graph.
OL_APIEXPORT ol_result_t OL_APICALL olDestroyGraph(ol_graph_handle_t Graph);
OL_APIEXPORT ol_result_t OL_APICALL olDestroyGraphWithCodeLoc(
    ol_graph_handle_t Graph,
    ol_code_location_t *CodeLocation);

// ---- A pointer to each parameter of a call, for tracing layers ----

typedef struct ol_start_profile_params_t {
  const char **pPath;
} ol_start_profile_params_t;

typedef struct ol_push_range_params_t {
  const char **pName;
  const char **pDetails;
} ol_push_range_params_t;

typedef struct ol_iterate_devices_params_t {
  ol_device_iterate_cb_t *pCallback;
  void **pUserData;
} ol_iterate_devices_params_t;

typedef struct ol_can_access_peer_params_t {
  ol_device_handle_t *pDevice;
  ol_device_handle_t *pPeer;
  bool **pCanAccess;
} ol_can_access_peer_params_t;

typedef struct ol_iterate_backend_devices_params_t {
  ol_platform_backend_t *pBackend;
  ol_device_iterate_cb_t *pCallback;
  void **pUserData;
} ol_iterate_backend_devices_params_t;

typedef struct ol_get_device_limit_params_t {
  ol_device_handle_t *pDevice;
  ol_device_limit_t *pLimit;
  size_t **pBytes;
} ol_get_device_limit_params_t;

typedef struct ol_set_device_limit_params_t {
  ol_device_handle_t *pDevice;
  ol_device_limit_t *pLimit;
  size_t *pBytes;
} ol_set_device_limit_params_t;

typedef struct ol_get_platform_info_params_t {
  ol_platform_handle_t *pPlatform;
  ol_platform_info_t *pPropName;
  size_t *pPropSize;
  void **pPropValue;
} ol_get_platform_info_params_t;

typedef struct ol_get_platform_info_size_params_t {
  ol_platform_handle_t *pPlatform;
  ol_platform_info_t *pPropName;
  size_t **pPropSizeRet;
} ol_get_platform_info_size_params_t;

typedef struct ol_get_device_info_params_t {
  ol_device_handle_t *pDevice;
  ol_device_info_t *pPropName;
  size_t *pPropSize;
  void **pPropValue;
} ol_get_device_info_params_t;

typedef struct ol_get_device_info_size_params_t {
  ol_device_handle_t *pDevice;
  ol_device_info_t *pPropName;
  size_t **pPropSizeRet;
} ol_get_device_info_size_params_t;

typedef struct ol_create_queue_params_t {
  ol_device_handle_t *pDevice;
  ol_queue_handle_t **pQueue;
} ol_create_queue_params_t;

typedef struct ol_create_queue_with_flags_params_t {
  ol_device_handle_t *pDevice;
  ol_queue_flags_t *pFlags;
  ol_queue_handle_t **pQueue;
} ol_create_queue_with_flags_params_t;

typedef struct ol_destroy_queue_params_t {
  ol_queue_handle_t *pQueue;
} ol_destroy_queue_params_t;

typedef struct ol_sync_queue_params_t {
  ol_queue_handle_t *pQueue;
} ol_sync_queue_params_t;

typedef struct ol_query_queue_params_t {
  ol_queue_handle_t *pQueue;
  bool **pIsQueueWorkCompleted;
} ol_query_queue_params_t;

typedef struct ol_launch_host_function_params_t {
  ol_queue_handle_t *pQueue;
  ol_host_function_cb_t *pCallback;
  void **pUserData;
} ol_launch_host_function_params_t;

typedef struct ol_wait_events_params_t {
  ol_queue_handle_t *pQueue;
  ol_event_handle_t **pEvents;
  size_t *pNumEvents;
} ol_wait_events_params_t;

typedef struct ol_create_event_params_t {
  ol_queue_handle_t *pQueue;
  ol_event_handle_t **pEvent;
} ol_create_event_params_t;

typedef struct ol_create_event_with_flags_params_t {
  ol_queue_handle_t *pQueue;
  ol_event_flags_t *pFlags;
  ol_event_handle_t **pEvent;
} ol_create_event_with_flags_params_t;

typedef struct ol_destroy_event_params_t {
  ol_event_handle_t *pEvent;
} ol_destroy_event_params_t;

typedef struct ol_sync_event_params_t {
  ol_event_handle_t *pEvent;
} ol_sync_event_params_t;

typedef struct ol_get_event_elapsed_time_params_t {
  ol_event_handle_t *pStartEvent;
  ol_event_handle_t *pEndEvent;
  float **pElapsedTime;
} ol_get_event_elapsed_time_params_t;

typedef struct ol_get_queue_info_params_t {
  ol_queue_handle_t *pQueue;
  ol_queue_info_t *pPropName;
  size_t *pPropSize;
  void **pPropValue;
} ol_get_queue_info_params_t;

typedef struct ol_get_queue_info_size_params_t {
  ol_queue_handle_t *pQueue;
  ol_queue_info_t *pPropName;
  size_t **pPropSizeRet;
} ol_get_queue_info_size_params_t;

typedef struct ol_get_event_info_params_t {
  ol_event_handle_t *pEvent;
  ol_event_info_t *pPropName;
  size_t *pPropSize;
  void **pPropValue;
} ol_get_event_info_params_t;

typedef struct ol_get_event_info_size_params_t {
  ol_event_handle_t *pEvent;
  ol_event_info_t *pPropName;
  size_t **pPropSizeRet;
} ol_get_event_info_size_params_t;

typedef struct ol_mem_alloc_params_t {
  ol_device_handle_t *pDevice;
  ol_alloc_type_t *pType;
  size_t *pSize;
  void ***pAllocationOut;
} ol_mem_alloc_params_t;

typedef struct ol_mem_alloc_aligned_params_t {
  ol_device_handle_t *pDevice;
  ol_alloc_type_t *pType;
  size_t *pSize;
  size_t *pAlignment;
  void ***pAllocationOut;
} ol_mem_alloc_aligned_params_t;

typedef struct ol_mem_alloc_pitch_params_t {
  ol_device_handle_t *pDevice;
  ol_alloc_type_t *pType;
  size_t *pWidthBytes;
  size_t *pHeight;
  size_t **pPitchOut;
  void ***pAllocationOut;
} ol_mem_alloc_pitch_params_t;

typedef struct ol_mem_free_params_t {
  void **pAddress;
} ol_mem_free_params_t;

typedef struct ol_mem_alloc_async_params_t {
  ol_queue_handle_t *pQueue;
  ol_alloc_type_t *pType;
  size_t *pSize;
  void ***pAllocationOut;
} ol_mem_alloc_async_params_t;

typedef struct ol_mem_free_async_params_t {
  ol_queue_handle_t *pQueue;
  void **pAddress;
} ol_mem_free_async_params_t;

typedef struct ol_mem_trim_params_t {
  ol_device_handle_t *pDevice;
} ol_mem_trim_params_t;

typedef struct ol_mem_is_accessible_params_t {
  ol_device_handle_t *pDevice;
  const void **pPtr;
  size_t *pSize;
  bool **pIsAccessible;
} ol_mem_is_accessible_params_t;

typedef struct ol_memcpy_params_t {
  ol_queue_handle_t *pQueue;
  void **pDstPtr;
  ol_device_handle_t *pDstDevice;
  const void **pSrcPtr;
  ol_device_handle_t *pSrcDevice;
  size_t *pSize;
} ol_memcpy_params_t;

typedef struct ol_memcpy_2d_params_t {
  ol_queue_handle_t *pQueue;
  void **pDst;
  size_t *pDstPitch;
  ol_device_handle_t *pDstDevice;
  const void **pSrc;
  size_t *pSrcPitch;
  ol_device_handle_t *pSrcDevice;
  size_t *pWidthBytes;
  size_t *pHeight;
} ol_memcpy_2d_params_t;

typedef struct ol_mem_fill_params_t {
  ol_queue_handle_t *pQueue;
  void **pPtr;
  size_t *pPatternSize;
  const void **pPatternPtr;
  size_t *pFillSize;
} ol_mem_fill_params_t;

typedef struct ol_mem_fill_2d_params_t {
  ol_queue_handle_t *pQueue;
  void **pPtr;
  size_t *pPitch;
  size_t *pPatternSize;
  const void **pPatternPtr;
  size_t *pWidthBytes;
  size_t *pHeight;
} ol_mem_fill_2d_params_t;

typedef struct ol_mem_prefetch_params_t {
  ol_queue_handle_t *pQueue;
  size_t *pCount;
  const void ***pMems;
  const size_t **pSizes;
  ol_mem_migration_flags_t *pFlags;
} ol_mem_prefetch_params_t;

typedef struct ol_mem_register_params_t {
  ol_device_handle_t *pDevice;
  void **pPtr;
  size_t *pSize;
  ol_memory_register_flags_t *pFlags;
  void ***pPinnedPtr;
} ol_mem_register_params_t;

typedef struct ol_mem_unregister_params_t {
  ol_device_handle_t *pDevice;
  void **pPtr;
} ol_mem_unregister_params_t;

typedef struct ol_get_mem_info_params_t {
  const void **pPtr;
  ol_mem_info_t *pPropName;
  size_t *pPropSize;
  void **pPropValue;
} ol_get_mem_info_params_t;

typedef struct ol_get_mem_info_size_params_t {
  const void **pPtr;
  ol_mem_info_t *pPropName;
  size_t **pPropSizeRet;
} ol_get_mem_info_size_params_t;

typedef struct ol_create_program_params_t {
  ol_device_handle_t *pDevice;
  const void **pProgData;
  size_t *pProgDataSize;
  ol_program_handle_t **pProgram;
} ol_create_program_params_t;

typedef struct ol_is_valid_binary_params_t {
  ol_device_handle_t *pDevice;
  const void **pProgData;
  size_t *pProgDataSize;
  bool **pValid;
} ol_is_valid_binary_params_t;

typedef struct ol_destroy_program_params_t {
  ol_program_handle_t *pProgram;
} ol_destroy_program_params_t;

typedef struct ol_get_symbol_params_t {
  ol_program_handle_t *pProgram;
  const char **pName;
  ol_symbol_kind_t *pKind;
  ol_symbol_handle_t **pSymbol;
} ol_get_symbol_params_t;

typedef struct ol_iterate_symbols_params_t {
  ol_program_handle_t *pProgram;
  ol_symbol_kind_t *pKind;
  ol_symbol_iterate_cb_t *pCallback;
  void **pUserData;
} ol_iterate_symbols_params_t;

typedef struct ol_get_symbol_info_params_t {
  ol_symbol_handle_t *pSymbol;
  ol_symbol_info_t *pPropName;
  size_t *pPropSize;
  void **pPropValue;
} ol_get_symbol_info_params_t;

typedef struct ol_get_symbol_info_size_params_t {
  ol_symbol_handle_t *pSymbol;
  ol_symbol_info_t *pPropName;
  size_t **pPropSizeRet;
} ol_get_symbol_info_size_params_t;

typedef struct ol_launch_kernel_params_t {
  ol_queue_handle_t *pQueue;
  ol_device_handle_t *pDevice;
  ol_symbol_handle_t *pKernel;
  const void **pArgumentsData;
  size_t *pArgumentsSize;
  const ol_kernel_launch_size_args_t **pLaunchSizeArgs;
} ol_launch_kernel_params_t;

typedef struct ol_launch_kernel_with_args_params_t {
  ol_queue_handle_t *pQueue;
  ol_device_handle_t *pDevice;
  ol_symbol_handle_t *pKernel;
  const ol_kernel_launch_size_args_t **pLaunchSizeArgs;
  const ol_kernel_launch_prop_t **pProperties;
  size_t *pNumArgs;
  void ***pArgPtrs;
  const size_t **pArgSizes;
} ol_launch_kernel_with_args_params_t;

typedef struct ol_calculate_optimal_occupancy_params_t {
  ol_device_handle_t *pDevice;
  ol_symbol_handle_t *pKernel;
  size_t *pSharedMemory;
  size_t **pGroupSize;
} ol_calculate_optimal_occupancy_params_t;

typedef struct ol_get_kernel_max_cooperative_group_count_params_t {
  ol_device_handle_t *pDevice;
  ol_symbol_handle_t *pKernel;
  const ol_kernel_launch_size_args_t **pLaunchSizeArgs;
  uint32_t **pMaxGroupCount;
} ol_get_kernel_max_cooperative_group_count_params_t;

typedef struct ol_begin_graph_params_t {
  ol_queue_handle_t *pQueue;
} ol_begin_graph_params_t;

typedef struct ol_end_graph_params_t {
  ol_queue_handle_t *pQueue;
  ol_graph_handle_t **pGraph;
} ol_end_graph_params_t;

typedef struct ol_launch_graph_params_t {
  ol_queue_handle_t *pQueue;
  ol_graph_handle_t *pGraph;
} ol_launch_graph_params_t;

typedef struct ol_update_graph_params_t {
  ol_graph_handle_t *pGraph;
  ol_graph_handle_t *pSource;
} ol_update_graph_params_t;

typedef struct ol_destroy_graph_params_t {
  ol_graph_handle_t *pGraph;
} ol_destroy_graph_params_t;

#ifdef __cplusplus
}
#endif

#endif
