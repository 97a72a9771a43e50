//! Turns a processor fault in a kernel into a return from it, and passes every other signal on to
//! the handler that the process had before.
//!
//! # Threading
//! A thread runs kernels exactly while it has one of our signal stacks, with a catcher in its header.
//! The handler knows one by its size and that header, so it needs no lock and no thread-local variable.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use offload_plugin_sdk::Address;
use offload_plugin_sdk::signals::FAULTS;

use crate::mapping::Mapping;
use crate::{arch, lock};

/// Roomy, since the host program's handlers may land on it too, and unlike anybody else's.
pub const SIGNAL_STACK_SIZE: usize = (256 << 10) - 0x2f0;

/// What each signal's handler was. Null while ours is in no chain of handlers.
static PREVIOUS: [AtomicPtr<Previous>; FAULTS.len()] =
    [const { AtomicPtr::new(null_mut()) }; FAULTS.len()];

static USERS: Mutex<usize> = Mutex::new(0);

/// Never freed, because a handler on another thread may be reading it.
struct Previous {
    action: libc::sigaction,
    /// Set once a handler with `SA_RESETHAND` has run.
    spent: AtomicBool,
    /// It is the process's handler again.
    restored: AtomicBool,
}

/// Keeps our handlers installed.
pub struct FaultHandlers(());

impl FaultHandlers {
    pub fn install() -> Self {
        let mut users = lock(&USERS);
        *users += 1;
        for (&signal, slot) in FAULTS.iter().zip(&PREVIOUS) {
            // SAFETY: the slots hold null or leaked boxes.
            let known = unsafe { slot.load(Ordering::Acquire).as_ref() };
            if known.is_some_and(|previous| !previous.restored.load(Ordering::Relaxed)) {
                continue;
            }
            let action = current_action(signal);
            let previous = Previous { action, spent: false.into(), restored: false.into() };
            match known {
                Some(known) if known.is_like(&previous) => {
                    known.restored.store(false, Ordering::Relaxed);
                }
                _ => slot.store(Box::leak(Box::new(previous)), Ordering::Release),
            }
            let mut ours = action;
            ours.sa_sigaction = handle as *const () as usize;
            ours.sa_flags &= libc::SA_NODEFER | libc::SA_RESTART;
            ours.sa_flags |= libc::SA_SIGINFO | libc::SA_ONSTACK;
            // SAFETY: the handler has the signature that SA_SIGINFO calls for.
            unsafe { libc::sigaction(signal, &ours, null_mut()) };
        }
        Self(())
    }
}

impl Drop for FaultHandlers {
    /// A handler that was installed over ours may still call it, so that one is left alone.
    fn drop(&mut self) {
        let mut users = lock(&USERS);
        *users -= 1;
        for (&signal, slot) in FAULTS.iter().zip(&PREVIOUS).filter(|_| *users == 0) {
            // SAFETY: `install` has put a leaked box in every slot.
            let previous = unsafe { &*slot.load(Ordering::Acquire) };
            let current = current_action(signal).sa_sigaction;
            if current == handle as *const () as usize {
                let mut action = previous.action;
                action.sa_sigaction = previous.handler();
                // SAFETY: the process had this action before.
                unsafe { libc::sigaction(signal, &action, null_mut()) };
            } else if current != libc::SIG_DFL && current != libc::SIG_IGN {
                continue;
            }
            previous.restored.store(true, Ordering::Relaxed);
        }
    }
}

impl Previous {
    fn handler(&self) -> libc::sighandler_t {
        if self.spent.load(Ordering::Relaxed) { libc::SIG_DFL } else { self.action.sa_sigaction }
    }

    fn is_like(&self, other: &Self) -> bool {
        self.handler() == other.handler() && self.action.sa_flags == other.action.sa_flags
    }
}

fn current_action(signal: c_int) -> libc::sigaction {
    // SAFETY: zeros are a valid action, and the call only reads the current one.
    unsafe {
        let mut action = zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action
    }
}

/// Makes a thread leave its kernel as if that had faulted, if it is in the program's own code just then.
///
/// # Safety
/// The thread has not ended.
pub unsafe fn interrupt(thread: libc::pthread_t) {
    // A handler that the program has installed over ours would take the signal for a crash.
    let is_ours =
        |signal: &c_int| current_action(*signal).sa_sigaction == handle as *const () as usize;
    if let Some(signal) = FAULTS.into_iter().rev().find(is_ours) {
        // SAFETY: the caller promises it.
        unsafe {
            libc::pthread_sigqueue(
                thread,
                signal,
                libc::sigval { sival_ptr: owner() as *mut c_void },
            )
        };
    }
}

/// Tells this copy of the crate from another in the same process.
fn owner() -> Address {
    &raw const PREVIOUS as Address
}

#[derive(Clone, Copy)]
pub struct Fault {
    pub signal: c_int,
    pub address: Address,
}

/// Where a fault on this thread goes.
#[derive(Default)]
pub struct Catcher {
    pub exit: arch::Exit,
    /// The code in which the thread may be interrupted.
    pub code: Range<Address>,
    pub fault: Cell<Option<Fault>>,
}

/// The lowest bytes of a signal stack of ours.
#[repr(C)]
struct Header {
    owner: Address,
    /// Null between launches.
    catcher: *const Catcher,
}

impl Catcher {
    /// # Safety
    /// No other thread uses the stack, and both it and the catcher outlive the result.
    pub unsafe fn arm(&self, stack: &Mapping) -> Armed {
        let header = stack.range().start as *mut Header;
        // SAFETY: the stack is ours to write.
        unsafe { header.write_volatile(Header { owner: owner(), catcher: self }) };
        Armed(header)
    }
}

/// While it lives, a fault on the thread that has the stack goes to the catcher.
pub struct Armed(*mut Header);

impl Drop for Armed {
    fn drop(&mut self) {
        // SAFETY: the stack is still ours to write.
        unsafe { (&raw mut (*self.0).catcher).write_volatile(std::ptr::null()) };
    }
}

/// Gives the calling thread the signal stack, and lets faults reach it.
///
/// # Safety
/// No other thread uses the stack, and it stays for as long as the thread has it.
pub unsafe fn install(stack: &Mapping) -> Installed {
    let start = stack.range().start as *mut c_void;
    let ours = libc::stack_t { ss_sp: start, ss_flags: 0, ss_size: SIGNAL_STACK_SIZE };
    // SAFETY: the sets are initialised before use.
    unsafe {
        let (mut faults, mut mask, mut stack) = (zeroed(), zeroed(), zeroed());
        FAULTS.iter().for_each(|&signal| _ = libc::sigaddset(&mut faults, signal));
        // A fault whose signal is blocked kills the process.
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &faults, &mut mask);
        let blocked = FAULTS.iter().any(|&signal| libc::sigismember(&mask, signal) == 1);
        let replaced = libc::sigaltstack(&ours, &mut stack) == 0;
        Installed { mask: blocked.then_some(mask), stack: replaced.then_some(stack) }
    }
}

/// The thread's own settings, to be put back.
pub struct Installed {
    mask: Option<libc::sigset_t>,
    stack: Option<libc::stack_t>,
}

impl Drop for Installed {
    fn drop(&mut self) {
        if let Some(stack) = &self.stack {
            // SAFETY: the thread had this stack, or none, before.
            unsafe { libc::sigaltstack(stack, null_mut()) };
        }
        if let Some(mask) = &self.mask {
            // SAFETY: the thread had this mask before.
            unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, mask, null_mut()) };
        }
    }
}

unsafe extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes valid pointers. A stack of our size starts with readable bytes, and
    // if they name us, the catcher lives for as long as they name it.
    unsafe {
        let context = context.cast::<libc::ucontext_t>();
        let is_fault = !info.is_null() && (*info).si_code > 0;
        let is_interrupt = !info.is_null()
            && (*info).si_code == libc::SI_QUEUE
            && (*info).si_value().sival_ptr as Address == owner();
        if (is_fault || is_interrupt)
            && !context.is_null()
            && (*context).uc_stack.ss_size == SIGNAL_STACK_SIZE
        {
            let header = (*context).uc_stack.ss_sp.cast::<Header>().read_unaligned();
            if header.owner == owner()
                && let Some(catcher) = header.catcher.as_ref()
                && (is_fault || catcher.code.contains(&arch::interrupted_at(context)))
                && arch::leave_after_signal(&catcher.exit, context)
            {
                let address = (*info).si_addr() as Address;
                return catcher.fault.set(Some(Fault { signal, address }));
            }
        }
        if !is_interrupt {
            pass_on(signal, is_fault, info, context.cast());
        }
    }
}

/// # Safety
/// The arguments are those that our handler got.
unsafe fn pass_on(signal: c_int, is_fault: bool, info: *mut libc::siginfo_t, context: *mut c_void) {
    type Plain = extern "C" fn(c_int);
    type Detailed = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    let Some(index) = FAULTS.iter().position(|&ours| ours == signal) else { return };
    // SAFETY: the slot was filled before our handler was installed. The flags tell the previous
    // handler's signature, and the other calls are safe in a handler.
    unsafe {
        let previous = &*PREVIOUS[index].load(Ordering::Acquire);
        let (handler, flags) = (previous.handler(), previous.action.sa_flags);
        if flags & libc::SA_RESETHAND != 0 {
            previous.spent.store(true, Ordering::Relaxed);
        }
        match handler {
            libc::SIG_IGN if !is_fault => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::signal(signal, libc::SIG_DFL);
                // A faulting instruction runs again, so that a core dump shows the real cause.
                if !is_fault || signal == libc::SIGTRAP {
                    libc::raise(signal);
                }
            }
            _ if flags & libc::SA_SIGINFO != 0 => {
                std::mem::transmute::<usize, Detailed>(handler)(signal, info, context);
            }
            _ => std::mem::transmute::<usize, Plain>(handler)(signal),
        }
    }
}
