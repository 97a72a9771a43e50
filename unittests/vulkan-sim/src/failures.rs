//! Counts the calls that can fail, and fails one of them when a test asks for it.
//!
//! # Threading
//! All state is atomic. A test gives its orders while no instance exists.

use std::ffi::{CStr, c_char};
use std::mem::transmute;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicUsize};

use ash::vk;

/// Each of the functions has at most six parameters, all integers or pointers. On 64-bit Linux those
/// travel in registers, so one signature passes any of them on.
type Function = unsafe extern "system" fn(usize, usize, usize, usize, usize, usize) -> vk::Result;

struct Hook {
    name: &'static CStr,
    stand_in: Function,
    real: AtomicUsize,
    calls: AtomicUsize,
    /// The call that fails, counting from 1.
    failing: AtomicUsize,
}

macro_rules! hooks {
    ($($name:literal)*) => {
        &[$({
            static HOOK: Hook = Hook {
                name: $name,
                stand_in,
                real: AtomicUsize::new(0),
                calls: AtomicUsize::new(0),
                failing: AtomicUsize::new(0),
            };
            unsafe extern "system" fn stand_in(
                a: usize, b: usize, c: usize, d: usize, e: usize, f: usize,
            ) -> vk::Result {
                // SAFETY: the caller follows Vulkan's rules.
                unsafe { HOOK.call([a, b, c, d, e, f]) }
            }
            &HOOK
        }),*]
    };
}

static HOOKS: &[&Hook] = hooks! {
    c"vkEnumerateInstanceVersion" c"vkCreateInstance" c"vkEnumeratePhysicalDevices"
    c"vkEnumerateDeviceExtensionProperties" c"vkCreateDevice" c"vkCreatePipelineLayout"
    c"vkCreateBuffer" c"vkAllocateMemory" c"vkBindBufferMemory" c"vkMapMemory"
    c"vkGetMemoryHostPointerPropertiesEXT" c"vkCreateShaderModule" c"vkCreateComputePipelines"
    c"vkCreateSemaphore" c"vkCreateCommandPool" c"vkCreateQueryPool" c"vkAllocateCommandBuffers"
    c"vkBeginCommandBuffer" c"vkEndCommandBuffer" c"vkQueueSubmit" c"vkGetSemaphoreCounterValue"
    c"vkWaitSemaphores" c"vkResetCommandBuffer"
};

static RESULT: AtomicI32 = AtomicI32::new(0);
static INSTANCES: AtomicUsize = AtomicUsize::new(0);
static DESTROY_INSTANCE: AtomicUsize = AtomicUsize::new(0);

impl Hook {
    unsafe fn call(&self, [a, b, c, d, e, f]: [usize; 6]) -> vk::Result {
        if self.calls.fetch_add(1, SeqCst) + 1 == self.failing.load(SeqCst) {
            return vk::Result::from_raw(RESULT.load(SeqCst));
        }
        // SAFETY: the stand-in was handed out for this function.
        let result =
            unsafe { transmute::<usize, Function>(self.real.load(SeqCst))(a, b, c, d, e, f) };
        if self.name == c"vkCreateInstance" && result == vk::Result::SUCCESS {
            INSTANCES.fetch_add(1, SeqCst);
        }
        result
    }
}

unsafe extern "system" fn destroy_instance(
    instance: vk::Instance,
    callbacks: *const vk::AllocationCallbacks<'_>,
) {
    INSTANCES.fetch_sub(1, SeqCst);
    let real = DESTROY_INSTANCE.load(SeqCst);
    // SAFETY: this was handed out for that function, and the caller follows Vulkan's rules.
    unsafe { transmute::<usize, vk::PFN_vkDestroyInstance>(real)(instance, callbacks) }
}

/// What to hand out for a function that has been looked up.
pub fn intercept(name: &CStr, real: vk::PFN_vkVoidFunction) -> vk::PFN_vkVoidFunction {
    let real = crate::watch::intercept(name, real);
    let (slot, stand_in) = match HOOKS.iter().find(|hook| hook.name == name) {
        Some(hook) => (&hook.real, hook.stand_in as *const ()),
        None if name == c"vkDestroyInstance" => (&DESTROY_INSTANCE, destroy_instance as *const ()),
        None => return real,
    };
    slot.store(real? as usize, SeqCst);
    // SAFETY: it is a function.
    unsafe { crate::split::erased(stand_in) }
}

/// The name of the nth function, or null past the last, and its calls since the last order.
#[unsafe(no_mangle)]
extern "C" fn offload_vulkan_sim_calls(function: usize, calls: &mut usize) -> *const c_char {
    HOOKS.get(function).map_or(std::ptr::null(), |hook| {
        *calls = hook.calls.load(SeqCst);
        hook.name.as_ptr()
    })
}

/// Counts anew, and has one call of the nth function return `result`. Call 0 never comes.
#[unsafe(no_mangle)]
extern "C" fn offload_vulkan_sim_fail(function: usize, call: usize, result: i32) {
    RESULT.store(result, SeqCst);
    for (index, hook) in HOOKS.iter().enumerate() {
        hook.calls.store(0, SeqCst);
        hook.failing.store(if index == function { call } else { 0 }, SeqCst);
    }
}

/// How many instances exist. The validation layer reports whatever outlives its instance.
#[unsafe(no_mangle)]
extern "C" fn offload_vulkan_sim_instances() -> usize {
    INSTANCES.load(SeqCst)
}
