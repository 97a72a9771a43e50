; What a language's front end may write once for every target. It is linked with helpers.c and
; objects.cpp, and calls them as they call it.

%Affine = type { i8, i64, [3 x i32] }

@tile = internal addrspace(3) global [64 x i32] undef, align 4
@rest = external addrspace(3) global [0 x i32], align 4
@total = global i64 5, align 8
@primes = internal constant [4 x i32] [i32 2, i32 3, i32 5, i32 7], align 4
@last_prime = global ptr getelementptr (i32, ptr @primes, i64 3), align 8
@started = global i32 0, align 4
@from_c = external global i32, align 4
@expression = private constant [6 x i8] c"x < 3\00"
@file = private constant [10 x i8] c"front.end\00"
@function = private constant [6 x i8] c"check\00"
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @start, ptr null }]

declare i32 @__gpu_thread_id_x()
declare i32 @__gpu_block_id(i32)
declare i32 @__gpu_num_threads_x()
declare void @__gpu_sync_threads()
declare i32 @__gpu_lane_id()
declare i32 @__gpu_num_lanes()
declare i64 @__gpu_lane_mask()
declare i64 @__gpu_ballot(i64, i1)
declare i32 @__gpu_shuffle_idx_u32(i64, i32, i32, i32)
declare void @__assert_fail(ptr, ptr, i32, ptr)
declare float @expf(float)
declare float @llvm.log.f32(float)
declare i32 @scale_in_c(i32)
declare void @never_called(<2 x i8>)

define internal void @start() {
  store volatile i32 17, ptr @started
  ret void
}

define i32 @square_in_ir(i32 %x) {
  %square = mul i32 %x, %x
  ret i32 %square
}

define internal spir_func i32 @"global id"() {
  %item = call i32 @__gpu_thread_id_x()
  %group = call i32 @__gpu_block_id(i32 0)
  %size = call i32 @__gpu_num_threads_x()
  %first = mul i32 %group, %size
  %id = add i32 %first, %item
  ret i32 %id
}

; out[i] = in[the mirror of i in its group] + 1000 * in[i ^ 1]
define spir_kernel void @mirror(ptr %in, ptr addrspace(1) %out) {
  %id = call spir_func i32 @"global id"()
  %item = call i32 @__gpu_thread_id_x()
  %from = getelementptr i32, ptr %in, i32 %id
  %value = load i32, ptr %from
  %static = getelementptr i32, ptr addrspace(3) @tile, i32 %item
  store i32 %value, ptr addrspace(3) %static
  %large = mul i32 %value, 1000
  %dynamic = getelementptr i32, ptr addrspacecast (ptr addrspace(3) @rest to ptr), i32 %item
  store i32 %large, ptr %dynamic
  call void @__gpu_sync_threads()
  %size = call i32 @__gpu_num_threads_x()
  %last = sub i32 %size, 1
  %opposite = sub i32 %last, %item
  %1 = getelementptr i32, ptr addrspace(3) @tile, i32 %opposite
  %2 = load i32, ptr addrspace(3) %1
  %neighbour = xor i32 %item, 1
  %3 = getelementptr i32, ptr addrspace(3) @rest, i32 %neighbour
  %4 = load i32, ptr addrspace(3) %3
  %sum = add i32 %2, %4
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %sum, ptr addrspace(1) %to
  ret void
}

; It changes its own copy, which the caller must not see.
define internal i32 @take(ptr byval(%Affine) align 8 %0, i32 %1) noinline {
  %3 = getelementptr %Affine, ptr %0, i32 0, i32 2, i32 %1
  %4 = load i32, ptr %3
  store volatile i32 0, ptr %3
  ret i32 %4
}

; out[i] = small + a.0 + a.1 + 2 * a.2[i % 3] + (i odd ? i : 40)
define ptx_kernel void @by_value(i16 %small, ptr byval(%Affine) align 8 %a, ptr %out) {
  %pair = alloca [2 x i32]
  call void @llvm.lifetime.start.p0(i64 8, ptr %pair)
  %id = call spir_func i32 @"global id"()
  store i32 40, ptr %pair
  %second = getelementptr i32, ptr %pair, i32 1
  store i32 %id, ptr %second
  %odd = and i32 %id, 1
  %chosen = getelementptr i32, ptr %pair, i32 %odd
  %local = load i32, ptr %chosen
  call void @llvm.lifetime.end.p0(i64 8, ptr %pair)
  %third = urem i32 %id, 3
  %once = call i32 @take(ptr byval(%Affine) align 8 %a, i32 %third)
  %again = tail call i32 @take(ptr byval(%Affine) align 8 %a, i32 %third)
  %byte = load i8, ptr %a
  %at = getelementptr %Affine, ptr %a, i32 0, i32 1
  %long = load i64, ptr %at, align 8
  %1 = add i32 %once, %again
  %2 = add i32 %1, %local
  %3 = sext i32 %2 to i64
  %4 = sext i8 %byte to i64
  %5 = sext i16 %small to i64
  %6 = add i64 %3, %4
  %7 = add i64 %6, %5
  %8 = add i64 %7, %long
  %to = getelementptr i64, ptr %out, i32 %id
  store i64 %8, ptr %to, align 8
  ret void
}
declare void @llvm.lifetime.start.p0(i64, ptr)
declare void @llvm.lifetime.end.p0(i64, ptr)

; Adds started + from_c + 7 + scale_in_c(i) to the total, for each work-item.
define amdgpu_kernel void @accumulate() {
  %id = call spir_func i32 @"global id"()
  %scaled = call i32 @scale_in_c(i32 %id)
  %1 = load i32, ptr @started
  %2 = load i32, ptr @from_c
  %prime = load ptr, ptr @last_prime
  %3 = load i32, ptr %prime
  %4 = add i32 %1, %2
  %5 = add i32 %4, %3
  %6 = add i32 %5, %scaled
  %7 = zext i32 %6 to i64
  atomicrmw add ptr @total, i64 %7 syncscope("device") monotonic
  ret void
}

; out[i] = the id of the neighbouring lane's work-item, and the lowest four bits of a vote of odd lanes
define spir_kernel void @swap_lanes(ptr %out) {
  %id = call spir_func i32 @"global id"()
  %mask = call i64 @__gpu_lane_mask()
  %lane = call i32 @__gpu_lane_id()
  %other = xor i32 %lane, 1
  %width = call i32 @__gpu_num_lanes()
  %theirs = call i32 @__gpu_shuffle_idx_u32(i64 %mask, i32 %other, i32 %id, i32 %width)
  %odd = trunc i32 %lane to i1
  %votes = call i64 @__gpu_ballot(i64 %mask, i1 %odd)
  %1 = trunc i64 %votes to i32
  %2 = and i32 %1, 15
  %to = getelementptr [2 x i32], ptr %out, i32 %id
  store i32 %theirs, ptr %to
  %3 = getelementptr i32, ptr %to, i32 1
  store i32 %2, ptr %3
  ret void
}

define spir_kernel void @exp_plus_log(float %x, ptr %out) {
  %1 = call float @expf(float %x)
  %2 = call float @llvm.log.f32(float %x)
  %3 = fadd float %1, %2
  store float %3, ptr %out
  ret void
}

define spir_kernel void @check(i32 %x) {
  %holds = icmp ult i32 %x, 3
  br i1 %holds, label %done, label %failed
failed:
  call void @__assert_fail(ptr @expression, ptr @file, i32 12, ptr @function)
  unreachable
done:
  ret void
}
