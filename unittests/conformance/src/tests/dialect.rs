//! What `offload cc` promises of sources on every device, besides lane operations and mathematics.

use crate::prelude::*;

pub const TESTS: &[Test] = tests![Device: cxx_library];

fn cxx_library(d: &Device) {
    let (program, results) = (d.program(&LIBRARY), d.zeros::<i32>(7));
    program.kernel("library").run(ONE, &args![3, &results]);
    assert_eq!(results.read(), [109, 21, 10, 104, 16, 60, 31]);
}
