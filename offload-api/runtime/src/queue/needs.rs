//! What a host step depends on, and making it safe for a driver's stream to wait for the step.
//!
//! While a stream is held, another thread may be waiting for it inside the driver, which then takes
//! no new work. So a stream is held only for steps that can finish without that driver: the work
//! before them has been submitted, and their callbacks have lost their [`Permit`].

use std::sync::Arc;

use offload_plugin_sdk::Result;

use super::Point;
use crate::base::callback::Permit;
use crate::device::Device;

#[derive(Clone, Default)]
pub enum Needs {
    #[default]
    Nothing,
    /// It is a callback.
    Callback(Arc<Permit>),
    /// It waits for another queue.
    Point(Point),
    /// It copies with a device of another plugin.
    Device(Arc<Device>),
}

impl Needs {
    /// Whether the step is a callback, or may wait for one.
    pub(super) fn may_block(&self) -> bool {
        matches!(self, Self::Callback(_) | Self::Point(_))
    }

    /// Makes the step independent of `holder`'s driver. It is false if only its end can do that.
    pub(super) fn detach_from(&self, holder: &Device) -> Result<bool> {
        match self {
            Self::Nothing => Ok(true),
            Self::Callback(permit) => permit.revoke().map(|()| true),
            Self::Point(Point { queue, ticket }) => {
                queue.detach_from(holder, *ticket).map(|()| true)
            }
            Self::Device(device) => Ok(!device.reaches(holder)),
        }
    }
}
