//! The GPUs that are supported: what HSA does not tell of them.

/// GPUs that run the same code.
pub struct Family {
    /// The generic target, or the processor's name where there is none.
    pub target: &'static str,
    /// The target's number in an ELF header.
    pub machine: u8,
}

macro_rules! families {
    ($($name:ident = $target:literal, $machine:literal;)*) => {
        $(static $name: Family = Family { target: $target, machine: $machine };)*
    };
}

families! {
    GFX9 = "gfx9-generic", 0x51;
    GFX908 = "gfx908", 0x30;
    GFX90A = "gfx90a", 0x3f;
    GFX9_4 = "gfx9-4-generic", 0x5f;
    GFX10_1 = "gfx10-1-generic", 0x52;
    GFX10_3 = "gfx10-3-generic", 0x53;
    GFX11 = "gfx11-generic", 0x54;
    GFX12 = "gfx12-generic", 0x59;
}

/// A SIMD's vector registers, counted for wavefronts of 64. Those of 32 get twice as many.
#[derive(Clone, Copy)]
pub struct Registers {
    pub count: u32,
    /// A wavefront takes a multiple of this.
    pub granule: u32,
}

const GCN: Registers = Registers { count: 256, granule: 4 };
const CDNA: Registers = Registers { count: 512, granule: 8 };
const RDNA1: Registers = Registers { count: 512, granule: 4 };
const RDNA: Registers = Registers { count: 512, granule: 8 };
const RDNA_LARGE: Registers = Registers { count: 768, granule: 12 };

pub struct Processor {
    pub name: &'static str,
    /// Its number in an ELF header.
    pub machine: u8,
    pub family: &'static Family,
    pub registers: Registers,
}

macro_rules! processors {
    ($($name:literal, $machine:literal, $family:ident, $registers:ident;)*) => {
        pub static PROCESSORS: &[Processor] = &[
            $(Processor { name: $name, machine: $machine, family: &$family, registers: $registers }),*
        ];
    };
}

processors! {
    "gfx900", 0x2c, GFX9, GCN;
    "gfx902", 0x2d, GFX9, GCN;
    "gfx904", 0x2e, GFX9, GCN;
    "gfx906", 0x2f, GFX9, GCN;
    "gfx908", 0x30, GFX908, GCN;
    "gfx909", 0x31, GFX9, GCN;
    "gfx90a", 0x3f, GFX90A, CDNA;
    "gfx90c", 0x32, GFX9, GCN;
    "gfx942", 0x4c, GFX9_4, CDNA;
    "gfx950", 0x4f, GFX9_4, CDNA;
    "gfx1010", 0x33, GFX10_1, RDNA1;
    "gfx1011", 0x34, GFX10_1, RDNA1;
    "gfx1012", 0x35, GFX10_1, RDNA1;
    "gfx1013", 0x42, GFX10_1, RDNA1;
    "gfx1030", 0x36, GFX10_3, RDNA;
    "gfx1031", 0x37, GFX10_3, RDNA;
    "gfx1032", 0x38, GFX10_3, RDNA;
    "gfx1033", 0x39, GFX10_3, RDNA;
    "gfx1034", 0x3e, GFX10_3, RDNA;
    "gfx1035", 0x3d, GFX10_3, RDNA;
    "gfx1036", 0x45, GFX10_3, RDNA;
    "gfx1100", 0x41, GFX11, RDNA_LARGE;
    "gfx1101", 0x46, GFX11, RDNA_LARGE;
    "gfx1102", 0x47, GFX11, RDNA;
    "gfx1103", 0x44, GFX11, RDNA;
    "gfx1150", 0x43, GFX11, RDNA;
    "gfx1151", 0x4a, GFX11, RDNA_LARGE;
    "gfx1152", 0x55, GFX11, RDNA;
    "gfx1153", 0x58, GFX11, RDNA;
    "gfx1200", 0x48, GFX12, RDNA_LARGE;
    "gfx1201", 0x4e, GFX12, RDNA_LARGE;
}

impl Processor {
    pub fn named(name: &str) -> Option<&'static Self> {
        PROCESSORS.iter().find(|processor| processor.name == name)
    }

    /// The processor or generic target that has this number in an ELF header.
    pub fn name_of_machine(machine: u8) -> Option<&'static str> {
        PROCESSORS.iter().find_map(|processor| match machine {
            _ if machine == processor.machine => Some(processor.name),
            _ if machine == processor.family.machine => Some(processor.family.target),
            _ => None,
        })
    }

    /// A SIMD's scalar registers, where they limit how many wavefronts it holds.
    pub fn scalar_registers(&self) -> Option<u32> {
        self.name.starts_with("gfx9").then_some(800)
    }

    /// A group takes a multiple of this many bytes of shared memory.
    pub fn shared_granule(&self) -> u32 {
        match self.name {
            "gfx950" => 1280,
            name if name.starts_with("gfx9") => 512,
            _ => 1024,
        }
    }
}
