//! Measures this library beside its peers, and prints the tables in Markdown.

mod client;
mod cpu;
mod footprint;
mod gpu;
mod scale;
mod table;
mod vulkan;
mod worker;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use serde::{Deserialize, Serialize};

use table::Table;

const TABLES: &[Table] = &[
    gpu::TABLE,
    gpu::bursts::TABLE,
    cpu::CLANG,
    cpu::GCC,
    cpu::CLANG_AVX2,
    cpu::GCC_AVX2,
    cpu::apps::TABLE,
    cpu::cores::TABLE,
    cpu::build::TABLE,
    scale::ON_GPU,
    scale::ON_CPU,
    vulkan::TABLE,
    footprint::TABLE,
];

/// Measures offload beside its peers. A table whose device or peer is missing says so.
#[derive(Clone, Parser, Serialize, Deserialize)]
pub struct Options {
    /// The tables to print [default: all]
    #[arg(value_parser = TABLES.iter().map(|table| table.name).collect::<Vec<_>>())]
    tables: Vec<String>,

    /// Only the rows whose label contains one of these
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,

    /// Timed rounds for each row and contender
    #[arg(long, default_value_t = 9, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,

    /// This project's library [default: the one that cargo built beside this program]
    #[arg(long, value_name = "FILE")]
    library: Option<PathBuf>,

    /// For the CPU tables: time the kernels of this image from `offload cc`, and build none
    #[arg(long, value_name = "FILE")]
    image: Vec<PathBuf>,

    /// LLVM 22's library
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/usr/lib/llvm-22/lib/libLLVMOffload.so.22.1"
    )]
    llvm: PathBuf,
}

impl Options {
    /// The library of the contender `offload` or `LLVM`.
    pub fn library_of(&self, contender: &str) -> Result<PathBuf> {
        Ok(match &self.library {
            _ if contender == "LLVM" => self.llvm.clone(),
            Some(library) => library.clone(),
            None => std::env::current_exe()?.with_file_name("deps/liboffload_capi.so"),
        })
    }
}

fn main() -> Result<()> {
    if let Some(outcome) = worker::serve_if_asked().or_else(footprint::probe_if_asked) {
        return outcome;
    }
    let options = Options::parse();
    let is_chosen = |table: &&Table| {
        options.tables.is_empty() || options.tables.iter().any(|name| name == table.name)
    };
    TABLES.iter().filter(is_chosen).try_for_each(|table| table.print(&options))
}
