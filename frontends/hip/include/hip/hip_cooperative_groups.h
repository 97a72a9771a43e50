// Cooperative groups: the grid, the block, and any set of the lanes of one warp.
#pragma once
#pragma GCC system_header

#include <hip/hip_runtime.h>

#ifdef __HIP__
namespace cooperative_groups {

// The types below add no data, so each converts to this one.
class thread_group {
public:
  __HIP_DEVICE unsigned size() const {
    if (__kind == __lanes) return __popcll(__mask);
    return __volume(blockDim) * (__kind == __whole_grid ? __volume(gridDim) : 1);
  }
  __HIP_DEVICE unsigned num_threads() const { return size(); }

  __HIP_DEVICE unsigned thread_rank() const {
    if (__kind == __lanes) return __popcll(__mask & __lanemask_lt());
    unsigned __first = __kind == __whole_grid ? __flat(blockIdx, gridDim) * __volume(blockDim) : 0;
    return __first + __flat(threadIdx, blockDim);
  }

  __HIP_DEVICE bool is_valid() const { return true; }

  __HIP_DEVICE void sync() const {
    if (__kind == __lanes) return __syncwarp(__mask);
    __syncthreads();
    if (__kind == __whole_grid) {
      if (__flat(threadIdx, blockDim) == 0) __meet_other_blocks();
      __syncthreads();
    }
  }

  enum __kinds { __lanes, __whole_block, __whole_grid } __kind;
  // These three are for a set of lanes.
  uint64_t __mask;
  unsigned __rank_in_parent, __siblings;

  static __HIP_DEVICE unsigned __volume(dim3 __size) { return __size.x * __size.y * __size.z; }
  static __HIP_DEVICE unsigned __flat(dim3 __at, dim3 __size) { return (__at.z * __size.y + __at.y) * __size.x + __at.x; }

private:
  // The blocks of each round add up to 2^31 here, so the top bit flips when the last one comes. An
  // image has one such word, and the runtime library keeps cooperative launches from overlapping.
  static __HIP_DEVICE void __meet_other_blocks() {
    static __device__ unsigned __arrivals;
    unsigned __share = __flat(blockIdx, gridDim) == 0 ? 0x80000000 - (__volume(gridDim) - 1) : 1;
    __threadfence();
    unsigned __before = atomicAdd(&__arrivals, __share);
    while (!((__before ^ __scoped_atomic_load_n(&__arrivals, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)) >> 31)) {}
    __threadfence();
  }
};

class thread_block : public thread_group {
public:
  static __HIP_DEVICE unsigned size() { return __volume(blockDim); }
  static __HIP_DEVICE unsigned num_threads() { return size(); }
  static __HIP_DEVICE unsigned thread_rank() { return __flat(threadIdx, blockDim); }
  static __HIP_DEVICE void sync() { __syncthreads(); }
  static __HIP_DEVICE dim3 group_index() { return blockIdx; }
  static __HIP_DEVICE dim3 thread_index() { return threadIdx; }
  static __HIP_DEVICE dim3 group_dim() { return blockDim; }
  static __HIP_DEVICE dim3 dim_threads() { return blockDim; }

  __HIP_DEVICE thread_block() : thread_group{__whole_block} {}
};

// Its `sync` needs a launch by hipLaunchCooperativeKernel.
class grid_group : public thread_group {
public:
  static __HIP_DEVICE unsigned num_blocks() { return __volume(gridDim); }
  static __HIP_DEVICE unsigned block_rank() { return __flat(blockIdx, gridDim); }
  static __HIP_DEVICE dim3 block_index() { return blockIdx; }
  static __HIP_DEVICE dim3 group_dim() { return gridDim; }
  static __HIP_DEVICE dim3 dim_blocks() { return gridDim; }

  __HIP_DEVICE grid_group() : thread_group{__whole_grid} {}
};

class coalesced_group : public thread_group {
public:
  __HIP_DEVICE explicit coalesced_group(uint64_t __members, unsigned __rank = 0, unsigned __count = 1)
      : thread_group{__lanes, __members, __rank, __count} {}

  __HIP_DEVICE unsigned meta_group_rank() const { return __rank_in_parent; }
  __HIP_DEVICE unsigned meta_group_size() const { return __siblings; }

  template <class _T> __HIP_DEVICE _T shfl(_T __x, unsigned __rank) const {
    return __shfl_sync(__mask, __x, __lane_of(__rank % size()));
  }
  template <class _T> __HIP_DEVICE _T shfl_up(_T __x, unsigned __by) const {
    return shfl(__x, thread_rank() - (__by <= thread_rank() ? __by : 0));
  }
  template <class _T> __HIP_DEVICE _T shfl_down(_T __x, unsigned __by) const {
    return shfl(__x, thread_rank() + (__by < size() - thread_rank() ? __by : 0));
  }

  __HIP_DEVICE int any(int __condition) const { return __any_sync(__mask, __condition); }
  __HIP_DEVICE int all(int __condition) const { return __all_sync(__mask, __condition); }
  __HIP_DEVICE unsigned long long ballot(int __condition) const { return __ranks(__ballot_sync(__mask, __condition)); }
  template <class _T> __HIP_DEVICE unsigned long long match_any(_T __x) const {
    return __ranks(__match_any_sync(__mask, __x));
  }
  template <class _T> __HIP_DEVICE unsigned long long match_all(_T __x, int &__agree) const {
    return __ranks(__match_all_sync(__mask, __x, &__agree));
  }

  __HIP_DEVICE unsigned __lane_of(unsigned __rank) const { return __fns64(__mask, 0, __rank + 1); }

  // A bit for each member, in place of one for each lane.
  __HIP_DEVICE uint64_t __ranks(uint64_t __some) const {
    uint64_t __rest = __mask >> __builtin_ctzll(__mask);
    if (!(__rest & (__rest + 1))) return __some >> __builtin_ctzll(__mask);
    uint64_t __bits = 0, __bit = 1;
    for (__rest = __mask; __rest; __rest &= __rest - 1, __bit *= 2) __bits |= __some & __rest & -__rest ? __bit : 0;
    return __bits;
  }
};

// Splits a group into runs of `size` threads. The last may be shorter.
__HIP_DEVICE coalesced_group tiled_partition(const thread_group &__parent, unsigned __size) {
  assert(__size && !(__size & (__size - 1)) && __size <= warpSize && "a tile is a power of two that fits a warp");
  unsigned __rank = __parent.thread_rank() / __size, __first = __rank * __size;
  unsigned __count = min(__size, __parent.size() - __first), __tiles = (__parent.size() + __size - 1) / __size;
  if (__parent.__kind != thread_group::__lanes)
    return coalesced_group(~0ull >> (64 - __count) << (__lane_id() & -__size), __rank, __tiles);
  unsigned __lowest = __fns64(__parent.__mask, 0, __first + 1), __highest = __fns64(__parent.__mask, __lowest, __count);
  return coalesced_group(__parent.__mask & ~0ull << __lowest & ~0ull >> (63 - __highest), __rank, __tiles);
}

// A tile whose size is a constant, so that its lanes are known without a search.
template <unsigned _Size, class _Parent = void> class thread_block_tile : public coalesced_group {
  static_assert(_Size && !(_Size & (_Size - 1)) && _Size <= 64, "a tile's size is a power of two up to 64");

public:
  __HIP_DEVICE explicit thread_block_tile(const thread_group &__parent)
      : coalesced_group(~0ull >> (64 - _Size) << (__lane_id() & -_Size), __parent.thread_rank() / _Size,
                        (__parent.size() + _Size - 1) / _Size) {
    // Programs name wide tiles in code that they choose only for devices with wide warps.
    if (_Size > warpSize) __assert_fail("size <= warpSize", __FILE__, __LINE__, __PRETTY_FUNCTION__);
  }
  template <class _Other>
  __HIP_DEVICE thread_block_tile(const thread_block_tile<_Size, _Other> &__same) : coalesced_group(__same) {}

  static constexpr __HIP_DEVICE unsigned size() { return _Size; }
  static constexpr __HIP_DEVICE unsigned num_threads() { return _Size; }
  static __HIP_DEVICE unsigned thread_rank() { return __lane_id() % _Size; }

  template <class _T> __HIP_DEVICE _T shfl(_T __x, unsigned __rank) const { return __shfl_sync(__mask, __x, __rank, _Size); }
  template <class _T> __HIP_DEVICE _T shfl_up(_T __x, unsigned __by) const { return __shfl_up_sync(__mask, __x, __by, _Size); }
  template <class _T> __HIP_DEVICE _T shfl_down(_T __x, unsigned __by) const {
    return __shfl_down_sync(__mask, __x, __by, _Size);
  }
  template <class _T> __HIP_DEVICE _T shfl_xor(_T __x, unsigned __bits) const {
    return __hip::__shuffle<__gpu_shuffle_xor_u32>(__mask, __x, __bits, _Size);
  }
  __HIP_DEVICE unsigned long long ballot(int __condition) const {
    return __ballot_sync(__mask, __condition) >> (__lane_id() & -_Size);
  }
};

template <unsigned _Size, class _Parent>
__HIP_DEVICE thread_block_tile<_Size, _Parent> tiled_partition(const _Parent &__parent) {
  return thread_block_tile<_Size, _Parent>(__parent);
}

__HIP_DEVICE grid_group this_grid() { return {}; }
__HIP_DEVICE thread_block this_thread_block() { return {}; }
__HIP_DEVICE thread_block_tile<1> this_thread() { return thread_block_tile<1>(this_thread_block()); }
__HIP_DEVICE coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }

__HIP_DEVICE coalesced_group binary_partition(const coalesced_group &__parent, bool __side) {
  uint64_t __chosen = __ballot_sync(__parent.__mask, __side), __others = __ballot_sync(__parent.__mask, !__side);
  return coalesced_group(__side ? __chosen : __others, __side, 2);
}

template <class _Group> __HIP_DEVICE void sync(const _Group &__group) { __group.sync(); }
template <class _Group> __HIP_DEVICE unsigned group_size(const _Group &__group) { return __group.size(); }
template <class _Group> __HIP_DEVICE unsigned thread_rank(const _Group &__group) { return __group.thread_rank(); }
template <class _Group> __HIP_DEVICE bool is_valid(const _Group &__group) { return __group.is_valid(); }

#define __HIP_COMBINER(name, result)                                                                                   \
  template <class _T> struct name {                                                                                    \
    __HIP_DEVICE _T operator()(_T __a, _T __b) const { return result; }                                                \
  };
__HIP_COMBINER(plus, __a + __b)
__HIP_COMBINER(less, __b < __a ? __b : __a)
__HIP_COMBINER(greater, __a < __b ? __b : __a)
__HIP_COMBINER(bit_and, __a & __b)
__HIP_COMBINER(bit_or, __a | __b)
__HIP_COMBINER(bit_xor, __a ^ __b)
#undef __HIP_COMBINER

// These two are for tiles and coalesced groups.
template <class _Group, class _T, class _Combine = plus<_T>>
__HIP_DEVICE _T inclusive_scan(const _Group &__group, _T __x, _Combine __combine = {}) {
  for (unsigned __by = 1; __by < __group.size(); __by *= 2) {
    _T __earlier = __group.shfl_up(__x, __by);
    if (__by <= __group.thread_rank()) __x = __combine(__earlier, __x);
  }
  return __x;
}

template <class _Group, class _T, class _Combine>
__HIP_DEVICE _T reduce(const _Group &__group, _T __x, _Combine __combine) {
  return __group.shfl(inclusive_scan(__group, __x, __combine), __group.size() - 1);
}

} // namespace cooperative_groups
#endif
