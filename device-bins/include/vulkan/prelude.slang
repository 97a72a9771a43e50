// What the Slang that is made from C builds on.
//
// An integer of up to 32 bits is a uint and a wider one a uint64_t, with zeros above its width.
// A pointer is a uint64_t: a buffer device address, or a tag above an offset into the kernel's array
// of shared or of private words.
//
// Memory follows Vulkan's own model. Under GLSL's, a fence says nothing of plain loads and stores, which
// may stay in the cache of one compute unit. Here each is "non-private", and so is ordered as in C.

[vk::constant_id(0)] const uint group_size_x = 1;
[vk::constant_id(1)] const uint group_size_y = 1;
[vk::constant_id(2)] const uint group_size_z = 1;
[vk::constant_id(OFFLOAD_DYNAMIC_SHARED_ID)] const uint shared_size = 16;
[vk::constant_id(OFFLOAD_MASKED_LOADS_ID)] const uint needs_masked_loads = 0;

// A kernel's static shared memory, then its dynamic. Validation layers add up a module's arrays, so
// there is only one.
groupshared uint shared_words[shared_size / 4];

// No GPU has addresses like these.
static const uint64_t SHARED = 0x5348000000000000ull;
static const uint64_t PRIVATE = 0x5052000000000000ull;

uint __offload_vk_is_shared(uint64_t address) { return uint(address >> 48 == SHARED >> 48); }
uint __offload_vk_is_private(uint64_t address) { return uint(address >> 48 == PRIVATE >> 48); }

// Work-items

#define BUILT_IN(name, variable)                                                                   \
  [ForceInline] uint name(uint axis) {                                                             \
    uint3 all = spirv_asm { result:$$uint3 = OpLoad builtin(variable:uint3) };                     \
    return all[axis];                                                                              \
  }
BUILT_IN(__offload_vk_num_groups, NumWorkgroups)
BUILT_IN(__offload_vk_group_id, WorkgroupId)
BUILT_IN(__offload_vk_item_id, LocalInvocationId)

[ForceInline] uint __offload_vk_group_size(uint axis) {
  return axis == 0 ? group_size_x : axis == 1 ? group_size_y : group_size_z;
}

uint __offload_vk_num_lanes() { return WaveGetLaneCount(); }
uint __offload_vk_lane_id() { return WaveGetLaneIndex(); }
uint __offload_vk_shuffle(uint x, uint lane) { return WaveReadLaneAt(x, lane); }

uint64_t __offload_vk_ballot(uint x) {
  uint4 lanes = WaveActiveBallot(x != 0);
  return lanes.x | uint64_t(lanes.y) << 32;
}

#define ALL_ACCESSES AcquireRelease|UniformMemory|WorkgroupMemory|MakeAvailable|MakeVisible

[ForceInline] void __offload_vk_sync_group() {
  spirv_asm { OpControlBarrier Workgroup Workgroup ALL_ACCESSES };
}

[ForceInline] void __offload_vk_sync_lanes() {
  spirv_asm { OpCapability GroupNonUniform; OpControlBarrier Subgroup Subgroup ALL_ACCESSES };
}

[ForceInline] void fence() {
  spirv_asm { OpMemoryBarrier QueueFamily ALL_ACCESSES };
}

// Shared memory

[ForceInline] uint shared_read(__ref uint word) {
  return spirv_asm { result:$$uint = OpLoad &word NonPrivatePointer };
}

[ForceInline] void shared_write(__ref uint word, uint value) {
  spirv_asm { OpStore &word $value NonPrivatePointer };
}

// Rounds, for kernels in which some work-items end before a barrier. A shared word holds the last
// round after which any still ran.

[ForceInline] void note_round(__ref uint word, uint round) {
  spirv_asm { OpAtomicStore &word Workgroup None $round };
}

[ForceInline] void __offload_vk_begin_rounds(uint word) {
  note_round(shared_words[word], 0);
  __offload_vk_sync_group();
}

// Whether any goes on. A fast work-item may already have noted the next round.
[ForceInline] uint __offload_vk_end_round(uint word, uint round, uint resume_at) {
  if (resume_at != ~0u)
    note_round(shared_words[word], round);
  __offload_vk_sync_group();
  return uint(shared_load(shared_words[word], 0) != round - 1);
}

// Device memory

// Lavapipe runs a short branch even if no lane takes it, and then does not mask a load whose address
// is the same for all lanes: `if (p) x = *p;` crashes. So there, addresses get a zero added that the
// compiler takes to vary.
[ForceInline] T *pointer<T>(uint64_t address) {
  uint zero = uint(__offload_vk_group_id(0) == __offload_vk_num_groups(0)) * __offload_vk_lane_id();
  return (T *)(address + needs_masked_loads * zero);
}

// The scope of all the device's work, since the plugin uses one family of queues.
static const uint QUEUE_FAMILY = 5;

#define ACCESS(suffix, T, capability, for_load, for_store)                                         \
  [ForceInline] T load##suffix(uint64_t address) {                                                 \
    T *at = pointer<T>(address);                                                                   \
    return spirv_asm { OpCapability capability; result:$$T = OpLoad $at for_load };                \
  }                                                                                                \
  [ForceInline] void store##suffix(uint64_t address, T value) {                                    \
    T *at = pointer<T>(address);                                                                   \
    spirv_asm { OpCapability capability; OpStore $at $value for_store };                           \
  }
#define ACCESSES(T, size, capability)                                                              \
  ACCESS(size, T, capability, Aligned|NonPrivatePointer size, Aligned|NonPrivatePointer size)      \
  ACCESS(size##_volatile, T, capability,                                                           \
         Aligned|NonPrivatePointer|Volatile|MakePointerVisible size $QUEUE_FAMILY,                 \
         Aligned|NonPrivatePointer|Volatile|MakePointerAvailable size $QUEUE_FAMILY)
ACCESSES(uint8_t, 1, StorageBuffer8BitAccess)
ACCESSES(uint16_t, 2, StorageBuffer16BitAccess)
ACCESSES(uint, 4, Shader)
ACCESSES(uint2, 8, Shader)
ACCESSES(uint4, 16, Shader)

// Atomics. Each takes an address in device memory, or a shared word.

#define DEVICE_ATOMIC(name, Op, T, capability)                                                     \
  [ForceInline] T device_##name(uint64_t address, T value) {                                       \
    T *at = pointer<T>(address);                                                                   \
    return spirv_asm { OpCapability capability; result:$$T = Op $at QueueFamily None $value };     \
  }
#define ATOMIC(name, Op)                                                                           \
  DEVICE_ATOMIC(name, Op, uint, Shader)                                                            \
  DEVICE_ATOMIC(name, Op, uint64_t, Int64Atomics)                                                  \
  [ForceInline] uint shared_##name(__ref uint word, uint value) {                                  \
    return spirv_asm { result:$$uint = Op &word Workgroup None $value };                           \
  }
ATOMIC(xchg, OpAtomicExchange)
ATOMIC(add, OpAtomicIAdd)
ATOMIC(sub, OpAtomicISub)
ATOMIC(and, OpAtomicAnd)
ATOMIC(or, OpAtomicOr)
ATOMIC(xor, OpAtomicXor)
ATOMIC(max, OpAtomicSMax)
ATOMIC(min, OpAtomicSMin)
ATOMIC(umax, OpAtomicUMax)
ATOMIC(umin, OpAtomicUMin)

#define DEVICE_ATOMICS(T, capability)                                                              \
  [ForceInline] T device_cmpxchg(uint64_t address, T expected, T value) {                          \
    T *at = pointer<T>(address);                                                                   \
    return spirv_asm {                                                                             \
      OpCapability capability;                                                                     \
      result:$$T = OpAtomicCompareExchange $at QueueFamily None None $value $expected              \
    };                                                                                             \
  }                                                                                                \
  [ForceInline] T device_load(uint64_t address, T unused) {                                        \
    T *at = pointer<T>(address);                                                                   \
    return spirv_asm {                                                                             \
      OpCapability capability;                                                                     \
      result:$$T = OpAtomicLoad $at QueueFamily Volatile                                           \
    };                                                                                             \
  }
DEVICE_ATOMICS(uint, Shader)
DEVICE_ATOMICS(uint64_t, Int64Atomics)

[ForceInline] uint shared_cmpxchg(__ref uint word, uint expected, uint value) {
  return spirv_asm {
    result:$$uint = OpAtomicCompareExchange &word Workgroup None None $value $expected
  };
}

[ForceInline] uint shared_load(__ref uint word, uint unused) {
  return spirv_asm { result:$$uint = OpAtomicLoad &word Workgroup Volatile };
}

// Integers. Vulkan counts and reverses bits in 32-bit words only.

uint ctpop(uint x) { return countbits(x); }
uint ctlz(uint x) { return 31 - firstbithigh(x); }
uint cttz(uint x) { return min(firstbitlow(x), 32u); }
uint bitreverse(uint x) { return reversebits(x); }
uint bswap(uint x) { return x << 24 | (x & 0xff00) << 8 | (x >> 8 & 0xff00) | x >> 24; }

uint64_t ctpop(uint64_t x) { return ctpop(uint(x)) + ctpop(uint(x >> 32)); }
uint64_t ctlz(uint64_t x) { return x >> 32 != 0 ? ctlz(uint(x >> 32)) : 32 + ctlz(uint(x)); }
uint64_t cttz(uint64_t x) { return uint(x) != 0 ? cttz(uint(x)) : 32 + cttz(uint(x >> 32)); }
uint64_t bitreverse(uint64_t x) { return uint64_t(bitreverse(uint(x))) << 32 | bitreverse(uint(x >> 32)); }
uint64_t bswap(uint64_t x) { return uint64_t(bswap(uint(x))) << 32 | bswap(uint(x >> 32)); }

// Small operands take the far cheaper 32-bit way. The branch also keeps 64-bit divisions apart:
// side by side, NVIDIA's compiler takes `b % 7 * 5 + a % 5` for `a % 7 * 5 + b % 5`.
#define DIVISION(name, by, Narrow, Wide)                                                           \
  Narrow name(Narrow a, Narrow b) { return a by b; }                                               \
  Wide name(Wide a, Wide b) {                                                                      \
    [branch] if (uint64_t(a | b) >> 32 == 0)                                                       \
      return Wide(uint(a) by uint(b));                                                             \
    return a by b;                                                                                 \
  }
DIVISION(udiv, /, uint, uint64_t)
DIVISION(urem, %, uint, uint64_t)
DIVISION(sdiv, /, int, int64_t)

uint high_product(uint a, uint b) {
  return spirv_asm {
    %Pair = OpTypeStruct $$uint $$uint;
    %halves:%Pair = OpUMulExtended $a $b;
    result:$$uint = OpCompositeExtract %halves 1
  };
}

bool product_exceeds(uint a, uint b, uint limit) {
  return high_product(a, b) != 0 || a * b > limit;
}

bool product_exceeds(uint64_t a, uint64_t b, uint64_t limit) {
  uint64_t large = max(a, b), small = min(a, b);
  uint64_t middle = (large >> 32) * uint(small) + high_product(uint(large), uint(small));
  return (small | middle) >> 32 != 0 || a * b > limit;
}

// Floating point

// Slang's own operators take `x - x` for 0 and `x + 0` for x. Without the decoration a driver may do
// the like, or drop a conversion there and back.
#define EXACTLY(operation)                                                                         \
  spirv_asm { %r:$$T = operation; OpDecorate %r NoContraction; result:$$T = OpCopyObject %r }
[ForceInline] T fadd<T>(T x, T y) { return EXACTLY(OpFAdd $x $y); }
[ForceInline] T fsub<T>(T x, T y) { return EXACTLY(OpFSub $x $y); }
[ForceInline] T fmul<T>(T x, T y) { return EXACTLY(OpFMul $x $y); }
[ForceInline] T fdiv<T>(T x, T y) { return EXACTLY(OpFDiv $x $y); }
[ForceInline] T uitofp<T, From>(From x) { return EXACTLY(OpConvertUToF $x); }
[ForceInline] T sitofp<T, From>(From x) { return EXACTLY(OpConvertSToF $x); }
[ForceInline] T fptrunc<T, From>(From x) { return EXACTLY(OpFConvert $x); }
[ForceInline] T fpext<T, From>(From x) { return EXACTLY(OpFConvert $x); }

[ForceInline] T roundeven<T : __BuiltinFloatingPointType>(T x) {
  return spirv_asm { result:$$T = OpExtInst glsl450 RoundEven $x };
}

// Where one operand is a NaN, these give the other.
[ForceInline] T minnum<T : __BuiltinFloatingPointType>(T x, T y) {
  return spirv_asm { result:$$T = OpExtInst glsl450 NMin $x $y };
}

[ForceInline] T maxnum<T : __BuiltinFloatingPointType>(T x, T y) {
  return spirv_asm { result:$$T = OpExtInst glsl450 NMax $x $y };
}

// Vulkan's pow takes only positive bases.
float whole_pow(float x, float y) {
  if (y == 0 || x == 1 || (x == -1 && isinf(y)))
    return 1;
  if (isnan(x) || isnan(y))
    return x + y;
  float magnitude = x != 0 ? pow(abs(x), y) : y > 0 ? 0 : asfloat(0x7f800000);
  if (trunc(y) != y)
    return x < 0 && !isinf(x) ? asfloat(0x7fc00000) : magnitude;
  return asint(x) < 0 && trunc(y / 2) != y / 2 ? -magnitude : magnitude;
}

// Vulkan's atan2 leaves the origin undefined, and ignores the sign of a zero.
float whole_atan2(float y, float x) {
  float on_axis = asint(x) < 0 ? 3.14159265f : 0;
  float angle = y == 0 && !isnan(x) ? on_axis : atan2(abs(y), x);
  return asfloat(asuint(angle) | asuint(y) & 0x80000000);
}

// Vulkan's are formulas of exp and log, whose parts overflow or cancel before the result does.
// Near zero, an odd function's series takes over, given its coefficients from the cube on.
float odd(float x, float formula, float a, float b, float c) {
  float square = x * x;
  return abs(x) < 0.125f ? x * (1 + square * (a + square * (b + square * c))) : formula;
}

float whole_sinh(float x) { return odd(x, sinh(x), 1.0f / 6, 1.0f / 120, 1.0f / 5040); }
float whole_atanh(float x) { return odd(x, atanh(x), 1.0f / 3, 1.0f / 5, 1.0f / 7); }
float whole_acosh(float x) { return x > 1e8 ? log(x) + 0.69314718f : acosh(x); }

float whole_tanh(float x) {
  return odd(x, abs(x) > 10 ? sign(x) : tanh(x), -1.0f / 3, 2.0f / 15, -17.0f / 315);
}

float whole_asinh(float x) {
  float magnitude = abs(x) > 1e8 ? log(abs(x)) + 0.69314718f : asinh(abs(x));
  return odd(x, x < 0 ? -magnitude : magnitude, -1.0f / 6, 3.0f / 40, -5.0f / 112);
}

// Asserts. The layout and the ordering rules are those of the plugin SDK's assert_log.rs.

// Texts start at a multiple of 4, and zeros pad them to one.
uint words_in(uint64_t text) {
  uint count = 0;
  while (load4(text + 4 * count++) >> 24 != 0) {}
  return count;
}

void copy_text(uint64_t field, uint capacity, uint64_t text) {
  uint count = min(words_in(text), capacity / 4);
  for (uint word = 0; word < count; word++)
    store4_volatile(field + 4 * word, load4(text + 4 * word));
}

void report(uint64_t log, uint64_t ticket, uint64_t expression, uint64_t file, uint line,
            uint64_t function) {
  // Not every device has 64-bit atomics, and half a ticket tells neighbouring launches apart.
  uint claim = uint(ticket) | 0x80000000;
  if (load4_volatile(log) == claim || device_xchg(log, claim) == claim)
    return;
  uint written = load4_volatile(log + 8);
  if (written - load4_volatile(log + 12) >= 4)
    return;
  fence();
  uint64_t entry = log + 16 + 2048 * (written % 4);
  store8_volatile(entry, uint2(uint(ticket), uint(ticket >> 32)));
  store4_volatile(entry + 8, line);
  [ForceUnroll] for (uint axis = 0; axis < 3; axis++) {
    store4_volatile(entry + 12 + 4 * axis, __offload_vk_group_id(axis));
    store4_volatile(entry + 24 + 4 * axis, __offload_vk_item_id(axis));
  }
  copy_text(entry + 40, 1024, expression);
  // The end of a path says the most.
  copy_text(entry + 1064, 512, file + 4 * (max(words_in(file), 128u) - 128));
  copy_text(entry + 1576, 472, function);
  fence();
  store4_volatile(log + 8, written + 1);
}
