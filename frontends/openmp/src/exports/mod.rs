//! The exported functions. Their callers keep the contracts of the compiler's ABI and of omp.h.

mod constructs;
mod devices;
mod interop;
pub mod kernel_language;
mod legacy;
mod memory;

use crate::error::Result;

/// Defines functions that are exported under LLVM's version node.
#[doc(hidden)]
#[macro_export]
macro_rules! exports {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) $(-> $result)? $body

        std::arch::global_asm!(
            concat!(".symver ", stringify!($name), ", ", stringify!($name), "@@@VERS1.0")
        );
    )*};
}

/// Exports what differs between releases: the form of an entry, and of a CUDA kernel's arguments.
#[macro_export]
macro_rules! release {
    ($clang:literal, $entry:ty $(, $arguments:ty)?) => {
        $crate::exports! {
            fn __tgt_register_lib(descriptor: &'static $crate::Descriptor<$entry>) {
                $crate::register($clang, descriptor);
            }

            fn __tgt_unregister_lib(descriptor: &$crate::Descriptor<$entry>) {
                $crate::unregister(descriptor);
            }

            $(fn llvmLaunchKernel(
                id: usize,
                grid: $crate::kernel_language::Dim3,
                block: $crate::kernel_language::Dim3,
                arguments: &$arguments,
                shared: usize,
            ) -> u32 {
                // SAFETY: the compiler is the caller.
                unsafe { $crate::kernel_language::launch(id, grid, block, arguments, shared) };
                0
            })?
        }
    };
}

/// The value of a routine that can fail. Its result cannot tell why, so that is printed.
fn routine<T>(name: &str, on_failure: T, body: impl FnOnce() -> Result<T>) -> T {
    body().map_err(|error| error.within(name).report()).unwrap_or(on_failure)
}

/// The same for a routine that returns zero on success.
fn status(name: &str, body: impl FnOnce() -> Result) -> i32 {
    routine(name, -1, || body().map(|()| 0))
}
