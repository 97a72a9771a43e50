//! The rows. Every kernel and loop takes an output, two inputs and a size.

use std::ffi::CStr;

use crate::table::Peer;

const ITEMS: u32 = 4 << 20;

/// The floats in each array.
pub const LENGTH: usize = 16 << 20;

pub struct Case {
    pub label: &'static str,
    /// Of the kernel and of the loop.
    pub name: &'static CStr,
    pub size: u32,
    pub work: Work,
    pub peer: Option<Peer>,
}

#[derive(Clone, Copy)]
pub enum Work {
    Launch { groups: [u32; 3], group_size: [u32; 3] },
    Copy,
    Fill,
}

const fn line(items: u32) -> Work {
    Work::Launch { groups: [items / 256, 1, 1], group_size: [256, 1, 1] }
}

const fn square(side: u32) -> Work {
    Work::Launch { groups: [side / 16, side / 16, 1], group_size: [16, 16, 1] }
}

const fn case(label: &'static str, name: &'static CStr, size: u32, work: Work) -> Case {
    Case { label, name, size, work, peer: None }
}

impl Case {
    const fn beside(self, peer: &'static str) -> Self {
        Self { peer: Some(Peer::Named(peer)), ..self }
    }
}

pub const CASES: &[Case] = &[
    case("launch and sync an empty kernel, 64 groups", c"empty", 0, line(64 * 256)).beside("loops"),
    case("streaming, 4 Mi floats", c"streaming", ITEMS, line(ITEMS)).beside("loops"),
    case("32-term polynomial, 4 Mi floats", c"polynomial", ITEMS, line(ITEMS)).beside("loops"),
    case("tree reduction, 4 Mi floats", c"reduction", ITEMS, line(ITEMS)).beside("PoCL"),
    case("512 × 512 product in shared tiles", c"tiled_product", 512, square(512)).beside("PoCL"),
    case("512 × 512 product without tiles", c"plain_product", 512, square(512)),
    case("grid-stride streaming, 64 groups", c"grid_stride", ITEMS, line(64 * 256)),
    case("2,048 × 2,048 sum", c"matrix_sum", 2048, square(2048)).beside("loops"),
    case("2,048 × 2,048 five-point stencil", c"stencil", 2048, square(2048)).beside("loops"),
    case("2,048 × 2,048 transpose in shared tiles", c"transpose", 2048, square(2048)),
    case("2,048 × 2,048 matrix times vector", c"matrix_vector", 2048, line(2048)),
    case("all pairs of 4,096 points", c"all_pairs", 4096, line(4096)),
    case("scan in shared memory, 4 Mi floats", c"scan", ITEMS, line(ITEMS)),
    case("warp sums by shuffles, 4 Mi floats", c"lane_sums", ITEMS, line(ITEMS)).beside("loops"),
    case("streaming through classes", c"streaming_classes", ITEMS, line(ITEMS)).beside("loops"),
    case("streaming through a lambda", c"streaming_lambda", ITEMS, line(ITEMS)).beside("loops"),
    case("grid-stride streaming with size_t", c"wide_grid_stride", ITEMS, line(64 * 256))
        .beside("loops"),
    case("expf, 4 Mi floats", c"map_exp", ITEMS, line(ITEMS)).beside("loops"),
    case("logf, 4 Mi floats", c"map_log", ITEMS, line(ITEMS)).beside("loops"),
    case("tanhf, 4 Mi floats", c"map_tanh", ITEMS, line(ITEMS)).beside("loops"),
    case("sinf, 4 Mi floats", c"map_sin", ITEMS, line(ITEMS)).beside("loops"),
    case("copy 64 MiB", c"copy", LENGTH as u32, Work::Copy),
    case("fill 64 MiB, 4-byte pattern", c"fill", LENGTH as u32, Work::Fill),
];
