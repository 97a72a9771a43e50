/* Everything in compiled kernels that depends on the processor's architecture.
 *
 * Group memory holds all variables declared `__thread`. They are not the C library's thread-local
 * storage, which would cost a call for each access: `offload cc` moves them from the FS segment to
 * GS, and the device points GS at memory of the thread that runs the group. */

#ifndef __x86_64__
#error "the CPU device supports x86-64 only"
#endif

/* Where a work-item or the scheduler goes on. The compiler may need rbp and rbx to find its frame,
 * so it cannot be told that they change. */
struct __offload_context {
  void *pc, *sp, *rbp, *rbx;
};

/* The size of struct __offload_item, which starts with a context. */
#define __OFFLOAD_ITEM_SIZE 48

#define __OFFLOAD_TEXT(x) __OFFLOAD_TEXT_OF(x)
#define __OFFLOAD_TEXT_OF(x) #x

#ifdef __AVX512F__
#define __OFFLOAD_AVX512_REGISTERS                                                                 \
  "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", "xmm25",        \
      "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", "k0", "k1", "k2", "k3", "k4", "k5",    \
      "k6", "k7",
#else
#define __OFFLOAD_AVX512_REGISTERS
#endif

/* A switch saves next to nothing: the compiler spills just the values that are live across it. */
#define __OFFLOAD_CLOBBERS                                                                         \
  "rax", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0", "xmm1",       \
      "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12",   \
      "xmm13", "xmm14", "xmm15", __OFFLOAD_AVX512_REGISTERS "st", "st(1)", "st(2)", "st(3)",       \
      "st(4)", "st(5)", "st(6)", "st(7)", "cc", "memory"

/* Whatever is resumed finds its own item in rdi, which is also a function's first argument. */
#define __OFFLOAD_SAVE(item) "mov %%rsp, 8(" item "); mov %%rbp, 16(" item "); mov %%rbx, 24(" item ");"
#define __OFFLOAD_LOAD "mov 8(%%rdi), %%rsp; mov 16(%%rdi), %%rbp; mov 24(%%rdi), %%rbx;"
#define __OFFLOAD_LOAD_NEXT "add $" __OFFLOAD_TEXT(__OFFLOAD_ITEM_SIZE) ", %%rdi;" __OFFLOAD_LOAD

/* Suspends `item`, with the place to go on in its member at `offset`, and resumes the next. That
 * one often stopped at this very place, and then needs no jump. */
#define __OFFLOAD_YIELD(item, offset)                                                              \
  __asm__ __volatile__("lea 1f(%%rip), %%rax; mov %%rax, %c1(%%rdi);" __OFFLOAD_SAVE("%%rdi")      \
                           __OFFLOAD_LOAD_NEXT "cmp %%rax, (%%rdi); jne 2f;"                       \
                       ".subsection 1; 2: jmp *(%%rdi); .subsection 0; 1:"                         \
                       : "+D"(item)                                                                \
                       : "i"(offset)                                                               \
                       : "rsi", __OFFLOAD_CLOBBERS)

/* Resumes the item after `item`, and never comes back. */
#define __OFFLOAD_ABANDON(item)                                                                    \
  __asm__ __volatile__(__OFFLOAD_LOAD_NEXT "jmp *(%%rdi)" : "+D"(item) : : "memory")

/* Saves this context in `from` and resumes `to`, which becomes the item that came back. */
#define __OFFLOAD_SWITCH(from, to)                                                                 \
  __asm__ __volatile__("lea 1f(%%rip), %%rax; mov %%rax, (%%rsi);" __OFFLOAD_SAVE("%%rsi")         \
                           __OFFLOAD_LOAD "jmp *(%%rdi); 1:"                                       \
                       : "+S"(from), "+D"(to)                                                      \
                       :                                                                           \
                       : __OFFLOAD_CLOBBERS)

/* Defines a place to resume that only passes on to the next item. */
#define __OFFLOAD_DEFINE_SKIP(name)                                                                \
  __asm__(".pushsection .text; .p2align 5; .globl " #name "; .hidden " #name "; " #name ":"        \
          "add $" __OFFLOAD_TEXT(__OFFLOAD_ITEM_SIZE) ", %rdi;"                                    \
          "mov 8(%rdi), %rsp; mov 16(%rdi), %rbp; mov 24(%rdi), %rbx; jmp *(%rdi); .popsection")

/* The stack pointer with which a function starts, as if it had been called from nowhere. */
#define __OFFLOAD_FIRST_SP(top) (((void **)(top))[-1] = 0, (void *)((void **)(top) - 1))
