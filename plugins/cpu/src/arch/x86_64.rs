//! Instruction set levels, stack switching and the group memory register of x86-64.

use std::arch::{asm, is_x86_feature_detected as has, naked_asm};
use std::cell::Cell;
use std::ffi::c_void;
use std::sync::LazyLock;

use offload_plugin_sdk::Address;

pub const IS_SUPPORTED: bool = true;

/// The highest of the psABI's levels 1, 3 and 4 that this processor has.
pub fn level() -> u8 {
    let v2 = has!("sse4.2") && has!("popcnt") && has!("cmpxchg16b");
    let bits = has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("movbe");
    let v3 = v2 && bits && has!("avx2") && has!("fma") && has!("f16c");
    let v4 = has!("avx512bw") && has!("avx512cd") && has!("avx512dq") && has!("avx512vl");
    match (v3, v4) {
        (true, true) => 4,
        (true, false) => 3,
        (false, _) => 1,
    }
}

pub fn vector_bytes() -> u32 {
    match level() {
        4 => 64,
        3 => 32,
        _ => 16,
    }
}

/// Points the GS segment at a group's memory until it is dropped. Compiled code finds its shared
/// variables and indices there, and the address itself in the eight bytes before.
pub struct GroupMemory {
    previous: Address,
}

impl GroupMemory {
    /// # Safety
    /// The eight bytes before `base` are writable.
    pub unsafe fn install(base: Address) -> Self {
        // SAFETY: the caller promises it.
        unsafe { (base as *mut Address).sub(1).write(base) };
        Self { previous: replace_gs(base) }
    }
}

impl Drop for GroupMemory {
    fn drop(&mut self) {
        replace_gs(self.previous);
    }
}

fn replace_gs(base: Address) -> Address {
    const ARCH_SET_GS: usize = 0x1001;
    const ARCH_GET_GS: usize = 0x1004;
    static HAS_INSTRUCTIONS: LazyLock<bool> = LazyLock::new(|| {
        // SAFETY: getauxval has no preconditions.
        let enabled = unsafe { libc::getauxval(libc::AT_HWCAP2) } & 2 != 0;
        // An emulator such as Valgrind may pass the kernel's word on without having them.
        enabled && std::arch::x86_64::__cpuid_count(7, 0).ebx & 1 != 0
    });
    let mut previous = 0;
    // SAFETY: neither Rust nor the C library uses GS on Linux.
    unsafe {
        if *HAS_INSTRUCTIONS {
            asm!("rdgsbase {}", "wrgsbase {}", out(reg) previous, in(reg) base, options(nostack));
        } else {
            libc::syscall(libc::SYS_arch_prctl, ARCH_GET_GS, &raw mut previous);
            libc::syscall(libc::SYS_arch_prctl, ARCH_SET_GS, base);
        }
    }
    previous
}

/// The stack pointer of the [`enter`] in progress, or zero.
#[derive(Default)]
#[repr(transparent)]
pub struct Exit(Cell<Address>);

/// Calls `entry(argument)` on another stack, in the default floating-point mode.
///
/// # Safety
/// `stack` is the aligned top of an unused stack, and the call itself is sound.
#[unsafe(naked)]
pub unsafe extern "C" fn enter(
    exit: &Exit,
    stack: Address,
    entry: Address,
    argument: *const c_void,
) {
    naked_asm!(
        "push rbp; push rbx; push r12; push r13; push r14; push r15",
        "sub rsp, 16",
        "stmxcsr [rsp]",
        "fnstcw [rsp + 4]",
        "mov dword ptr [rsp + 8], 0x1f80",
        "mov word ptr [rsp + 12], 0x37f",
        "ldmxcsr [rsp + 8]",
        "fldcw [rsp + 12]",
        "mov [rdi], rsp",
        "mov rbx, rdi",
        "mov rsp, rsi",
        "mov rdi, rcx",
        "xor ebp, ebp",
        "call rdx",
        "mov rdi, rbx",
        "jmp {leave}",
        leave = sym leave,
    )
}

/// Returns from the [`enter`] in progress.
///
/// # Safety
/// That call is on this thread, and no frame above it needs to be unwound.
#[unsafe(naked)]
pub unsafe extern "C" fn leave(exit: &Exit) -> ! {
    naked_asm!(
        "mov rsp, [rdi]",
        "mov qword ptr [rdi], 0",
        "ldmxcsr [rsp]",
        "fldcw [rsp + 4]",
        "add rsp, 16",
        "pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp",
        "ret",
    )
}

/// Makes the interrupted code [`leave`] when the handler returns, if it is within [`enter`].
///
/// # Safety
/// The context is a signal handler's, on the thread that owns `exit`.
pub unsafe fn leave_after_signal(exit: &Exit, context: *mut libc::ucontext_t) -> bool {
    /// The fault may have left values on the x87 stack, or a string copy running backwards.
    #[unsafe(naked)]
    unsafe extern "C" fn tidy_and_leave() -> ! {
        naked_asm!("fninit", "cld", "jmp {leave}", leave = sym leave)
    }
    if exit.0.get() == 0 {
        return false;
    }
    // SAFETY: the kernel passed the context for the handler to change.
    let registers = unsafe { &mut (*context).uc_mcontext.gregs };
    registers[libc::REG_RDI as usize] = std::ptr::from_ref(exit) as i64;
    registers[libc::REG_RIP as usize] = tidy_and_leave as *const () as i64;
    true
}

/// The address of the instruction that a signal came before.
///
/// # Safety
/// The context is a signal handler's.
pub unsafe fn interrupted_at(context: *mut libc::ucontext_t) -> Address {
    // SAFETY: the caller promises it.
    unsafe { (*context).uc_mcontext.gregs[libc::REG_RIP as usize] as Address }
}
