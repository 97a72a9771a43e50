# find_package(hip). It defines hip::host, which any compiler can use, and hip::device, for sources
# that hipcc compiles. This file is in PREFIX/lib/offload/hip/lib/cmake/hip.

if(NOT TARGET hip::host)
  get_filename_component(_hip_prefix "${CMAKE_CURRENT_LIST_DIR}/../../../../../.." ABSOLUTE)
  add_library(hip::amdhip64 SHARED IMPORTED)
  set_target_properties(hip::amdhip64 PROPERTIES
    IMPORTED_LOCATION "${_hip_prefix}/lib/liboffload_hip.so.1"
    IMPORTED_SONAME liboffload_hip.so.1
    INTERFACE_INCLUDE_DIRECTORIES "${_hip_prefix}/include/offload/hip")
  foreach(_hip_target hip::host hip::device)
    add_library(${_hip_target} INTERFACE IMPORTED)
    set_target_properties(${_hip_target} PROPERTIES INTERFACE_LINK_LIBRARIES hip::amdhip64)
  endforeach()
  unset(_hip_prefix)
endif()
