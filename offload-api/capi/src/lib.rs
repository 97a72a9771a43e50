//! liboffload: the C API. Its entry points are generated from the tables, and call the runtime
//! through [`calls`].

mod boundary;
mod calls;
mod drop_in;
mod llvm23;
mod marshal;
mod results;
mod trace;

#[allow(clippy::all, clippy::undocumented_unsafe_blocks, non_snake_case, non_upper_case_globals)]
#[allow(unused_parens, unused_unsafe, unused_variables, unused_imports, dead_code)]
mod entry_points {
    use offload_abi::*;
    use offload_plugin_sdk::bail;

    use crate::trace::Print;
    use crate::{boundary, calls, marshal, trace};

    include!(concat!(env!("OUT_DIR"), "/entry_points.rs"));
}
