# find_package(hip). It defines hip::host, which any compiler can use, and hip::device, for sources
# that hipcc compiles. This file is in PREFIX/lib/offload/hip/lib/cmake/hip.

get_filename_component(_hip_prefix "${CMAKE_CURRENT_LIST_DIR}/../../../../../.." ABSOLUTE)

# Builds choose their compiler's options by these, and hipcc takes those of AMD's.
set(HIP_PLATFORM amd)
set(HIP_COMPILER clang)
foreach(_hip_name hip HIP)
  set(${_hip_name}_INCLUDE_DIR "${_hip_prefix}/include/offload/hip")
  set(${_hip_name}_INCLUDE_DIRS "${_hip_prefix}/include/offload/hip")
  set(${_hip_name}_LIBRARIES hip::host hip::device)
  set(${_hip_name}_HIPCC_EXECUTABLE "${_hip_prefix}/lib/offload/hip/bin/hipcc")
endforeach()

if(NOT TARGET hip::host)
  add_library(hip::amdhip64 SHARED IMPORTED)
  set_target_properties(hip::amdhip64 PROPERTIES
    IMPORTED_LOCATION "${_hip_prefix}/lib/liboffload_hip.so.1"
    IMPORTED_SONAME liboffload_hip.so.1
    INTERFACE_INCLUDE_DIRECTORIES "${_hip_prefix}/include/offload/hip")
  foreach(_hip_target hip::host hip::device)
    add_library(${_hip_target} INTERFACE IMPORTED)
    set_target_properties(${_hip_target} PROPERTIES INTERFACE_LINK_LIBRARIES hip::amdhip64)
  endforeach()
endif()
unset(_hip_prefix)
