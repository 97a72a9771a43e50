//! Which code runs on which GPU.

use std::fmt;

/// A device's compute capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capability {
    pub major: u32,
    pub minor: u32,
}

impl Capability {
    fn sm(self) -> u32 {
        self.major * 10 + self.minor
    }

    /// The target that all GPUs of this capability run.
    pub fn arch(self) -> Arch {
        Arch { sm: self.sm(), features: Features::Baseline }
    }

    /// A clause for errors.
    pub(crate) fn needs(self) -> String {
        let (sm, oldest) = (self.sm(), self.major * 10);
        let cubins =
            if sm == oldest { format!("sm_{sm}") } else { format!("sm_{oldest} to sm_{sm}") };
        format!("the device is sm_{sm} and needs a cubin for {cubins}, or PTX for sm_{sm} or older")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Code {
    Cubin,
    Ptx,
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cubin => "cubin",
            Self::Ptx => "PTX",
        })
    }
}

/// What code was compiled for, such as `sm_90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arch {
    pub sm: u32,
    pub features: Features,
}

/// From the most portable to the most capable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Features {
    Baseline,
    /// Suffix `f`: those of the later GPUs with the same major version.
    Family,
    /// Suffix `a`: those of this one GPU.
    Specific,
}

impl Arch {
    /// Parses a name such as `sm_90a`, or `compute_90a` as a PTX `.target` may spell it.
    pub fn parse(name: &str) -> Option<Self> {
        let rest = name.strip_prefix("sm_").or_else(|| name.strip_prefix("compute_"))?;
        let (number, features) = match (rest.strip_suffix('a'), rest.strip_suffix('f')) {
            (Some(number), _) => (number, Features::Specific),
            (_, Some(number)) => (number, Features::Family),
            _ => (rest, Features::Baseline),
        };
        Some(Self { sm: number.parse().ok()?, features })
    }

    /// `None` if the device cannot run the code. Any cubin outranks any PTX.
    pub(crate) fn rank(self, code: Code, device: Capability) -> Option<u32> {
        let runs = match (self.features, code) {
            (Features::Specific, _) => self.sm == device.sm(),
            (Features::Baseline, Code::Ptx) => self.sm <= device.sm(),
            _ => self.sm <= device.sm() && self.sm / 10 == device.major,
        };
        runs.then(|| u32::from(code == Code::Cubin) << 16 | self.sm << 2 | self.features as u32)
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.features {
            Features::Baseline => "",
            Features::Family => "f",
            Features::Specific => "a",
        };
        write!(f, "sm_{}{suffix}", self.sm)
    }
}
