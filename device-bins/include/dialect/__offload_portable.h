/* The part of gpuintrin.h that is the same on every device. It is plain C, which gcc and clang
 * compile as C and as C++. Before including it, a back end defines:
 *
 *   __OFFLOAD_INLINE, which starts a function's definition;
 *   __gpu_num_lanes, __gpu_lane_id, __gpu_ballot and __offload_lanes_from;
 *   __gpu_lane_sum_T and __gpu_lane_scan_T, or at least declares them;
 *   uint32_t __offload_shuffle(uint64_t mask, uint32_t source_lane, uint32_t x), which gives the
 *   `x` of a lane below __gpu_num_lanes(), or 0 if that lane does not take part. */

#ifndef __OFFLOAD_PORTABLE_H
#define __OFFLOAD_PORTABLE_H

#include <__offload_integers.h>
#include <__offload_shuffles.h>

#include <__offload_reductions.h>

#endif
