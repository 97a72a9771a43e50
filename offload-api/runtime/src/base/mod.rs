//! Building blocks that know nothing of devices or queues.

pub mod callback;
pub mod exit;
pub mod handle;
pub mod lock;
pub mod patience;
pub mod read_mostly;
pub mod rows;
pub mod sorted;
mod streaming;
pub mod value;
pub mod workers;
