//! The device data environment: which host memory has a copy on a device, and when data moves.
//!
//! As the specification has it, a construct changes a mapping's count once, however many of its
//! items lie in it. So struct members need no special care.
//!
//! # Threading
//! A construct holds its device's table only to change the counts and to make a [`Plan`] of its
//! copies, which it carries out afterwards. Mapping and unmapping still seem atomic, because such a
//! plan leaves a `flight` in the table, and a later construct or query first waits for the flights
//! that touch its items. `target update` leaves none: the program has to order it with others itself.

mod buffer;
mod construct;
mod flight;
mod fortran;
mod items;
mod plan;
mod protection;
mod spelling;
mod strided;
mod table;
mod transfer;

pub use buffer::Buffer;
pub use construct::{enter, exit, look_up, update};
pub use items::Items;
pub use plan::Plan;
pub use table::{Mapping, Table};
