//! Target IDs, and which code runs where.

use std::fmt;

use crate::processor::Processor;

/// Such as `gfx90a:sramecc+:xnack-`. Code leaves a feature open if it runs either way, and a device
/// if it lacks the feature.
///
/// Any well-formed name is one, whether or not such a processor exists or has the features.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TargetId {
    /// The generation: 9 for `gfx90a`, and 11 for `gfx1100`.
    pub major: u32,
    model: Model,
    pub sramecc: Option<bool>,
    pub xnack: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Model {
    /// The minor version and the stepping, as two hexadecimal digits.
    Specific(u8),
    Generic {
        minor: Option<u8>,
    },
}

impl TargetId {
    /// Parses a target ID such as `gfx1100`, `gfx90a:xnack+` or `gfx10-3-generic`.
    pub fn parse(name: &str) -> Option<Self> {
        let mut parts = name.split(':');
        let mut target = Self::of_processor(parts.next()?)?;
        parts.all(|feature| target.set(feature)).then_some(target)
    }

    /// Parses what ROCr or a compiler calls a target. It may have a triple before it, and features
    /// that are not known here.
    pub fn from_isa_name(name: &str) -> Option<Self> {
        let mut parts = name.split_once("--").map_or(name, |(_, id)| id).split(':');
        let mut target = Self::of_processor(parts.next()?)?;
        for feature in parts {
            target.set(feature);
        }
        Some(target)
    }

    fn of_processor(name: &str) -> Option<Self> {
        let number = name.strip_prefix("gfx")?;
        let (major, model) = match number.strip_suffix("-generic").map(|n| (n, n.split_once('-'))) {
            Some((major, None)) => (major, Model::Generic { minor: None }),
            Some((_, Some((major, minor)))) => {
                (major, Model::Generic { minor: Some(minor.parse().ok()?) })
            }
            None => {
                let (major, model) = number.split_at_checked(number.len().checked_sub(2)?)?;
                (major, Model::Specific(u8::from_str_radix(model, 16).ok()?))
            }
        };
        let target = Self { major: major.parse().ok()?, model, sramecc: None, xnack: None };
        (target.processor() == name).then_some(target)
    }

    /// Returns false for a feature that is unknown, or already set.
    fn set(&mut self, feature: &str) -> bool {
        let setting = match feature {
            "sramecc+" | "sramecc-" => &mut self.sramecc,
            "xnack+" | "xnack-" => &mut self.xnack,
            _ => return false,
        };
        setting.replace(feature.ends_with('+')).is_none()
    }

    /// The name without the features.
    pub fn processor(self) -> String {
        match self.model {
            Model::Specific(model) => format!("gfx{}{model:02x}", self.major),
            Model::Generic { minor: Some(minor) } => format!("gfx{}-{minor}-generic", self.major),
            Model::Generic { minor: None } => format!("gfx{}-generic", self.major),
        }
    }

    /// Reads the flags of an ELF header, if their processor is known.
    pub(crate) fn from_flags(flags: u32) -> Option<Self> {
        let feature = |shift: u32| match flags >> shift & 3 {
            2 => Some(false),
            3 => Some(true),
            _ => None,
        };
        let processor = Self::of_processor(Processor::name_of_machine(flags as u8)?)?;
        Some(Self { sramecc: feature(10), xnack: feature(8), ..processor })
    }

    /// Code for gfx9-generic loads half of a register and counts on the other half staying, which
    /// ECC zeroes. It cannot say so, since that target has no such setting.
    pub(crate) fn is_broken_by_ecc_of(&self, device: &Self) -> bool {
        let is_gfx906 = (device.major, device.model) == (9, Model::Specific(0x06));
        let is_generic = (self.major, self.model) == (9, Model::Generic { minor: None });
        is_generic && is_gfx906 && device.sramecc == Some(true)
    }

    /// How well code for this target suits a device, if it runs there: the device's own processor
    /// beats its family, and then more settings beat fewer.
    pub(crate) fn rank(&self, device: &Self) -> Option<u32> {
        let is_own = (self.major, self.model) == (device.major, device.model);
        if !is_own && Processor::named(&device.processor())?.family.target != self.processor() {
            return None;
        }
        if self.is_broken_by_ecc_of(device) {
            return None;
        }
        let settings = [(self.sramecc, device.sramecc), (self.xnack, device.xnack)];
        settings.into_iter().try_fold(
            3 * u32::from(is_own),
            |rank, (needed, actual)| match needed {
                None => Some(rank),
                Some(_) => (needed == actual).then_some(rank + 1),
            },
        )
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = |is_on| if is_on { '+' } else { '-' };
        f.write_str(&self.processor())?;
        self.sramecc.map_or(Ok(()), |is_on| write!(f, ":sramecc{}", sign(is_on)))?;
        self.xnack.map_or(Ok(()), |is_on| write!(f, ":xnack{}", sign(is_on)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(name: &str) -> TargetId {
        TargetId::from_isa_name(name).unwrap()
    }

    #[test]
    fn only_the_name_of_an_isa_may_have_unknown_features() {
        assert_eq!(Some(id("gfx1250:new+:xnack-")), TargetId::parse("gfx1250:xnack-"));
        assert_eq!(TargetId::parse("gfx1250:new+:xnack-"), None);
    }

    #[test]
    fn code_runs_where_its_processor_and_settings_fit() {
        let device = id("amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-");
        assert_eq!(device.to_string(), "gfx942:sramecc+:xnack-");
        let rank = |code| id(code).rank(&device);
        let worst_to_best = [
            "gfx9-4-generic",
            "gfx9-4-generic:sramecc+:xnack-",
            "gfx942",
            "gfx942:xnack-",
            "gfx942:sramecc+:xnack-",
        ];
        assert!(worst_to_best.map(|code| rank(code).unwrap()).is_sorted_by(|a, b| a < b));
        for code in ["gfx950", "gfx90a", "gfx9-generic", "gfx942:xnack+", "gfx942:sramecc-:xnack-"]
        {
            assert_eq!(rank(code), None, "{code}");
        }
    }

    #[test]
    fn a_setting_needs_a_device_that_has_the_feature() {
        let rank = |device| id("gfx9-generic:xnack+").rank(&id(device));
        assert!(rank("gfx906:xnack+").is_some());
        assert_eq!([rank("gfx906"), rank("gfx90a:xnack+"), rank("gfx803:xnack+")], [None; 3]);
    }
}
