# CMake reads this for enable_language(HIP), and links the target that it names to HIP programs.

include("${CMAKE_CURRENT_LIST_DIR}/../hip/hip-config.cmake")
set(_CMAKE_HIP_DEVICE_RUNTIME_TARGET hip::device)
