//! The simulated CUDA driver as it is under compute-sanitizer, and under WSL.

use super::driver_failures::{portable_image, tour_all};
use crate::client::cuda::cu;
use crate::prelude::*;

pub const TESTS: &[Test] = tests![Library:
    no_call_fails_under_the_sanitizer: Alone,
    memory_works_under_wsl: Alone,
];

fn no_call_fails_under_the_sanitizer() {
    static CONSTANT: [u8; 64] = [5; 64];
    llvm_defect("it makes calls fail to learn from them");
    set_variable("NV_SANITIZER_INJECTION_PORT_BASE", "49152");
    set_variable("OFFLOAD_PLUGINS", "cuda,host");
    // The contexts, and the access between them, are to outlast the first shutdown.
    cu!(cuInit(0 => u32));
    for device in 0..2 {
        cu!(cuDevicePrimaryCtxRetain(&mut 0 => *mut usize, device => i32));
    }
    let image = portable_image();
    assert_eq!([tour_all(&image), tour_all(&image)], [[], []]);

    ok!(olInit());
    let d = &devices()[0];
    for artifact in [&GLOBALS, &GLOBALS_PTX, &LIFETIME, &PRINT] {
        let program = d.program(artifact);
        for kind in [KERNEL, GLOBAL] {
            program.find("absent", kind).fails_with(Errc::NOT_FOUND);
        }
    }
    let constant = source(&CONSTANT).cast_mut();
    ok!(olMemRegister(d.handle, constant, CONSTANT.len(), 0, unused()));
    ok!(olMemUnregister(d.handle, constant));
    assert_eq!(standard_error(), "");

    // The simulator does report a failure.
    d.load(WRITTEN_PTX.replace("add.s32", "oops").as_bytes()).unwrap_err();
    assert!(standard_error().contains("cuModuleLoadDataEx"));
}

fn memory_works_under_wsl() {
    llvm_defect("it hands out managed memory that the host may not touch during a kernel");
    set_variable("OFFLOAD_CUDA_SIM_WSL", "1");
    set_variable("OFFLOAD_PLUGINS", "cuda,host");
    assert_eq!(tour_all(&portable_image()), []);

    ok!(olInit());
    let d = &devices()[0];
    let (queue, managed, mut registered) = (d.queue(), d.alloc(d.managed(), 4), [0u32; 4]);
    let _pin = d.register(&mut registered);
    managed.poke(&[1u32, 2, 3, 4]);
    queue.fill(&managed.slice(1, 2), &[9]);
    queue.download(&mut registered, &managed);
    queue.sync();
    assert_eq!((registered, managed.peek()), ([1, 9, 9, 4], vec![1, 9, 9, 4]));
}
