/* The functions that gpuintrin.h is made of. With clang they stay calls in the IR, which
 * src/cpu/dialect.rs knows by these names. item.h defines them for code that runs as written. */

/* These five give the same for as long as a work-item lives. */
__OFFLOAD_DIALECT __offload_u32 __offload_groups(int __axis);
__OFFLOAD_DIALECT __offload_u32 __offload_group_size(int __axis);
__OFFLOAD_DIALECT __offload_u32 __offload_group_id(int __axis);
__OFFLOAD_DIALECT __offload_u32 __offload_item_id(int __axis);
__OFFLOAD_DIALECT __offload_u32 __offload_lane_id(void);

__OFFLOAD_DIALECT __offload_bool __offload_is_shared(__offload_address) __attribute__((__pure__));
__OFFLOAD_DIALECT __offload_bool __offload_is_private(__offload_address) __attribute__((__pure__));

__OFFLOAD_DIALECT void __offload_barrier(void);
__OFFLOAD_DIALECT void __offload_suspend(void);
/* `offload cc` adds this to each round of a loop that may wait for another work-item. */
__OFFLOAD_DIALECT void __offload_spin(void);

/* Gives the lanes that are here together. On stacks, those at the lowest place go first. */
#if !__OFFLOAD_TRACKS_PLACES
__OFFLOAD_DIALECT __offload_u32 __offload_converge(__offload_u32 __place);
#endif
__OFFLOAD_DIALECT void __offload_sync_lanes(__offload_u32 __mask);
__OFFLOAD_DIALECT __offload_u32 __offload_ballot(__offload_u32 __mask, __offload_bool __x);
/* A lane that does not take part reads as zero. */
__OFFLOAD_DIALECT __offload_u32 __offload_read_lane(__offload_u32 __mask, __offload_u32 __lane,
                                                    __offload_u32 __x);

/* Reports a failed assert, or a trap if there is no expression. */
__OFFLOAD_RARE void __offload_tell(const char *__expression, const char *__file,
                                   __offload_u32 __line, const char *__function);
__OFFLOAD_RARE __attribute__((__noreturn__)) void __offload_exit(void);
__attribute__((__noreturn__, __cold__)) void __offload_trap(void);

__OFFLOAD_INLINE __attribute__((__noreturn__)) void
__offload_fail(const char *__expression, const char *__file, __offload_u32 __line,
               const char *__function) {
  __offload_tell(__expression, __file, __line, __function);
  __offload_exit();
}
