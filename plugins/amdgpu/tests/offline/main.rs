//! What can be checked without a GPU, real or simulated: against ROCr's headers and against clang.

#[allow(dead_code)]
#[path = "../common/mod.rs"]
mod common;
mod images;
mod layout;
mod processors;

use std::process::ExitCode;

use offload_test_support::{run, trials};

fn main() -> ExitCode {
    run(trials![
        layout::declarations_match_the_headers,
        processors::machine_numbers_are_those_of_clang,
        processors::register_files_give_the_occupancy_that_clang_reports,
        processors::transfer_kernels_are_built_from_their_source,
        images::every_version_and_target_is_read,
        images::linked_objects_keep_all_their_kernels,
        images::unusable_code_objects_are_explained,
        images::names_are_limited,
        images::tables_cannot_multiply_their_bytes,
        images::metadata_nests_at_most_32_deep,
        images::every_truncation_is_refused,
        images::a_damaged_byte_gives_an_answer_and_no_panic,
    ])
}
