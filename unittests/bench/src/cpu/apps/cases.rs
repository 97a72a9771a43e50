//! The rows: each one's launch, and the arguments that its kernel and its loop both take.

use std::ffi::CStr;

use Parameter::{Float, Floats, Int, Ints};

pub struct Case {
    pub label: &'static str,
    /// Of the kernel and of the loop.
    pub name: &'static CStr,
    pub groups: [u32; 2],
    pub group_size: [u32; 2],
    pub parameters: &'static [Parameter],
}

pub enum Parameter {
    /// A length, and an element from a random number.
    Floats(u32, fn(u32) -> f32),
    /// A length, and an element from its index and a random number.
    Ints(u32, fn(u32, u32) -> u32),
    Float(f32),
    Int(u32),
}

impl Parameter {
    pub fn is_array(&self) -> bool {
        matches!(self, Floats(..) | Ints(..))
    }
}

const fn zeros(length: u32) -> Parameter {
    Floats(length, |_| 0.0)
}

const fn int_zeros(length: u32) -> Parameter {
    Ints(length, |_, _| 0)
}

/// From -1 to 1.
const fn signed(length: u32) -> Parameter {
    Floats(length, |r| (r % 2001) as f32 / 1000.0 - 1.0)
}

/// From 1 to 2.
const fn positive(length: u32) -> Parameter {
    Floats(length, |r| 1.0 + (r % 1000) as f32 / 1000.0)
}

/// Small whole numbers, whose sums are exact in any order.
const fn whole(length: u32) -> Parameter {
    Floats(length, |r| (r % 8) as f32 - 3.0)
}

/// Where each row of a sparse matrix or a graph starts. A row has from 1 to 15 entries.
const fn row_starts(rows: u32) -> Parameter {
    Ints(rows + 1, |i, r| 8 * i + r % 8)
}

const fn line(
    label: &'static str,
    name: &'static CStr,
    (items, group_size): (u32, u32),
    parameters: &'static [Parameter],
) -> Case {
    let groups = [items.div_ceil(group_size), 1];
    Case { label, name, groups, group_size: [group_size, 1], parameters }
}

const KI: u32 = 1 << 10;
const MI: u32 = 1 << 20;

/// GPT-2's channels and heads, and a batch of 4 sequences of 1,024 tokens.
const C: u32 = 768;
const HEADS: u32 = 12;
const B: u32 = 4;
const T: u32 = KI;
const BTC: u32 = B * T * C;

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    Case {
        label: "hotspot: 2,048 × 2,048 in tiles with a halo",
        name: c"hotspot",
        groups: [2048u32.div_ceil(14); 2],
        group_size: [16, 16],
        parameters: &[
            positive(4 * MI), positive(4 * MI), zeros(4 * MI), Int(2048), Int(2048),
            Float(0.3), Float(0.2), Float(0.25), Float(0.1),
        ],
    },
    line("srad: diffusion coefficients, 1,024 × 1,024", c"srad", (MI, 512), &[
        positive(MI), zeros(MI), zeros(MI), zeros(MI), zeros(MI), zeros(MI),
        Int(KI), Int(KI), Float(0.05),
    ]),
    line("pathfinder: 20 rows of 200,000", c"pathfinder", (200_000u32.div_ceil(216) * 256, 256), &[
        Ints(20 * 200_000, |_, r| r % 10), Ints(200_000, |_, r| r % 10), int_zeros(200_000),
        Int(200_000), Int(20),
    ]),
    line("nw: 2,048 alignments of 32 × 32", c"needleman_wunsch", (2048 * 32, 32), &[
        Ints(2 * MI, |_, r| (r % 16).wrapping_sub(4)), int_zeros(2 * MI), Int(2048), Int(3),
    ]),
    Case {
        label: "lud: inner update of 2,048 × 2,048",
        name: c"lud_internal",
        groups: [127, 127],
        group_size: [16, 16],
        parameters: &[signed(4 * MI), Int(2048), Int(0)],
    },
    line("kmeans: 256 Ki points, 16 features, 8 clusters", c"kmeans", (256 * KI, 256), &[
        whole(4 * MI), whole(8 * 16), int_zeros(256 * KI), Int(256 * KI), Int(8), Int(16),
    ]),
    line("bfs: a step over 1 Mi nodes", c"bfs_step", (MI, 512), &[
        row_starts(MI), Ints(8 * MI + 8, |_, r| r % MI), Ints(MI, |_, r| (r % 16 == 0).into()),
        Ints(MI, |_, r| r % 2), int_zeros(MI), int_zeros(MI), Int(MI), Int(5),
    ]),
    Case {
        label: "backprop: a layer of 256 Ki × 16",
        name: c"layer_forward",
        groups: [1, 16 * KI],
        group_size: [16, 16],
        parameters: &[
            signed(256 * KI + 1), signed((256 * KI + 1) * 17), zeros(256 * KI),
            Int(256 * KI), Int(16),
        ],
    },
    line("nn: distances to 4 Mi records", c"nearest_neighbor", (4 * MI, 256), &[
        signed(8 * MI), zeros(4 * MI), Int(4 * MI), Float(0.3), Float(-0.4),
    ]),
    line("CSR matrix times vector, 256 Ki rows", c"spmv", (256 * KI, 128), &[
        row_starts(256 * KI), Ints(2 * MI + 8, |i, r| (i / 8 + r % 4096) % (256 * KI)),
        signed(2 * MI + 8), signed(256 * KI), zeros(256 * KI), Int(256 * KI),
    ]),
    line("n-body: 4,096 bodies in shared tiles", c"nbody", (4096, 256), &[
        positive(4 * 4096), zeros(4 * 4096), Int(4096), Float(0.01),
    ]),
    line("gelu: 3 Mi floats", c"gelu", (BTC, 128), &[zeros(BTC), signed(BTC), Int(BTC)]),
    line("encoder: 4,096 tokens of 768 channels", c"encoder", (BTC / 4, 512), &[
        zeros(BTC), Ints(B * T, |_, r| r % 4096), signed(4096 * C), signed(T * C),
        Int(B), Int(T), Int(C),
    ]),
    line("permute: 1,024 tokens into 12 heads", c"permute", (T * C, 256), &[
        zeros(T * C), zeros(T * C), zeros(T * C), signed(3 * T * C),
        Int(B), Int(T / B), Int(HEADS), Int(C / HEADS),
    ]),
    line("layernorm: 4,096 rows of 768, a warp a row", c"layernorm", (B * T * 32, 128), &[
        zeros(BTC), zeros(B * T), zeros(B * T), signed(BTC), positive(C), signed(C),
        Int(B * T), Int(C),
    ]),
    line("softmax: 512 rows of 4,096, a group a row", c"softmax", (512 * 256, 256), &[
        zeros(2 * MI), signed(2 * MI), Int(512), Int(4096),
    ]),
    line("adamw: 2 Mi parameters", c"adamw", (2 * MI, 512), &[
        signed(2 * MI), positive(2 * MI), signed(2 * MI), positive(2 * MI), Int(2 * MI),
        Float(0.01), Float(0.9), Float(0.999), Float(0.65), Float(0.01), Float(1e-8), Float(0.1),
    ]),
    line("bias gradient: 4,096 rows of 3,072", c"bias_gradient", (4 * C / 32 * 512, 512), &[
        zeros(4 * C), signed(4 * BTC), Int(B * T), Int(4 * C),
    ]),
    line("block reduce: 8 Mi ints, 8 a work-item", c"block_reduce", (MI, 256), &[
        Ints(8 * MI, |_, r| r % 1000), int_zeros(4 * KI), Int(8 * MI),
    ]),
    line("block scan: 4 Mi ints, 4 a work-item", c"block_scan", (MI, 256), &[
        Ints(4 * MI, |_, r| r % 1000), int_zeros(4 * MI), Int(4 * MI),
    ]),
    line("histogram: 4 Mi values in shared bins", c"histogram", (128 * 256, 256), &[
        Ints(4 * MI, |_, r| r), int_zeros(256), Int(4 * MI),
    ]),
    line("bitonic sort: 512 runs of 512 keys", c"bitonic_sort", (128 * KI, 256), &[
        Ints(256 * KI, |_, r| r), int_zeros(256 * KI), Int(256 * KI),
    ]),
    line("grid-stride dot product: 8 Mi floats", c"dot_product", (128 * 256, 256), &[
        whole(8 * MI), whole(8 * MI), zeros(1), Int(8 * MI),
    ]),
];
