// Which of HIP's two platforms a source sees. One program serves every device, so this says nothing
// about the hardware. Where the platforms behave differently, the library behaves like NVIDIA's.
#pragma once

#if !defined(__HIP_PLATFORM_AMD__) && !defined(__HIP_PLATFORM_NVIDIA__)
#define __HIP_PLATFORM_NVIDIA__ 1
#endif

// HIP's sign that a device has no textures.
#define __HIP_NO_IMAGE_SUPPORT 1
