//! The tests. They are written from the API's manual, and from what LLVM 22's library does.

mod asserts;
mod batch;
mod callback_waits;
mod capture;
mod constructors;
mod container;
mod copy;
mod copy_order;
mod cost;
mod cpu_scale;
mod cuda_guest;
mod cuda_kernels;
mod cuda_settings;
mod device;
mod dialect;
mod driver_failures;
mod event;
mod exhaustion;
mod faults;
mod fill;
mod foreign_streams;
mod fork;
mod graph;
mod graph_lifetimes;
mod guest;
mod handles;
mod hardware;
mod held_callbacks;
mod host_function;
mod init;
mod interop;
mod introspection;
mod lanes;
mod launch;
mod launch_with_args;
mod leaks;
mod limits;
mod linking;
mod listing;
mod math;
mod memory;
mod nvidia_images;
mod ordered_memory;
mod pair;
mod pitched;
mod pool;
mod printf;
mod process;
mod profile;
mod program;
mod queue;
mod random;
mod reach;
mod register;
mod released;
mod results;
mod shortage;
mod start;
mod symbol;
mod timing;
mod vulkan;
mod work_group;

use crate::harness::Test;

pub struct Group {
    pub name: &'static str,
    pub scope: Scope,
    pub tests: &'static [Test],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Everywhere,
    /// Skipped for a library that has only LLVM 22's API.
    Additions,
    /// Listed only for the CPU device.
    Cpu,
    /// Listed only for CUDA devices.
    Cuda,
    /// Listed only for Vulkan devices.
    Vulkan,
    /// Listed only on the simulated CUDA driver.
    SimulatedCuda,
}

macro_rules! groups {
    ($($name:ident: $scope:ident,)*) => {
        &[$(Group { name: stringify!($name), scope: Scope::$scope, tests: $name::TESTS }),*]
    };
}

pub const GROUPS: &[Group] = groups![
    init: Everywhere,
    results: Everywhere,
    listing: Everywhere,
    device: Everywhere,
    hardware: Additions,
    limits: Additions,
    reach: Additions,
    start: Additions,
    memory: Everywhere,
    pool: Additions,
    ordered_memory: Additions,
    exhaustion: Cpu,
    cpu_scale: Cpu,
    copy: Everywhere,
    copy_order: Additions,
    fill: Everywhere,
    pitched: Additions,
    register: Everywhere,
    program: Everywhere,
    constructors: Everywhere,
    symbol: Everywhere,
    introspection: Additions,
    container: Additions,
    released: Additions,
    launch: Everywhere,
    launch_with_args: Additions,
    work_group: Everywhere,
    lanes: Everywhere,
    math: Everywhere,
    dialect: Additions,
    linking: Additions,
    queue: Everywhere,
    event: Everywhere,
    host_function: Everywhere,
    callback_waits: Additions,
    batch: Additions,
    graph: Additions,
    graph_lifetimes: Additions,
    timing: Additions,
    profile: Additions,
    asserts: Additions,
    printf: Additions,
    faults: Additions,
    handles: Everywhere,
    process: Everywhere,
    guest: Additions,
    fork: Everywhere,
    cost: Everywhere,
    pair: Everywhere,
    nvidia_images: Cuda,
    held_callbacks: Cuda,
    capture: Cuda,
    foreign_streams: Cuda,
    interop: Cuda,
    cuda_guest: Cuda,
    cuda_kernels: Cuda,
    vulkan: Vulkan,
    random: Additions,
    leaks: Everywhere,
    shortage: SimulatedCuda,
    driver_failures: SimulatedCuda,
    cuda_settings: SimulatedCuda,
];
