//! The list items of a construct.

use std::fmt;

use super::SourceText;
use crate::Address;

#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct MapType(pub u64);

impl MapType {
    pub const TO: Self = Self(0x1);
    pub const FROM: Self = Self(0x2);
    pub const ALWAYS: Self = Self(0x4);
    pub const DELETE: Self = Self(0x8);
    /// The base is the address of a pointer, which is attached to the item.
    pub const POINTER_AND_OBJECT: Self = Self(0x10);
    pub const KERNEL_ARGUMENT: Self = Self(0x20);
    /// `use_device_ptr` or `use_device_addr`.
    pub const RETURN_BASE: Self = Self(0x40);
    pub const PRIVATE: Self = Self(0x80);
    pub const LITERAL: Self = Self(0x100);
    pub const IMPLICIT: Self = Self(0x200);
    pub const CLOSE: Self = Self(0x400);
    pub const PRESENT: Self = Self(0x1000);
    pub const HOLD: Self = Self(0x2000);
    /// Maps nothing: the base is the address of a pointer, and the size is the pointer's.
    pub const ATTACH: Self = Self(0x4000);
    /// `use_device_ptr(fb_nullify: p)`
    pub const NULL_IF_ABSENT: Self = Self(0x8000);
    /// The item's address leads to its [`Dimensions`](super::Dimensions).
    pub const STRIDED: Self = Self(1 << 44);

    pub fn has(self, any_of: Self) -> bool {
        self.0 & any_of.0 != 0
    }

    /// The position of the item that this one is a member of.
    pub fn parent(self) -> Option<usize> {
        ((self.0 >> 48) as usize).checked_sub(1)
    }
}

impl std::ops::BitOr for MapType {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A list item of a `map`, `to` or `from` clause, or a value that a region captures.
#[derive(Clone, Copy)]
pub struct Item {
    /// What the program's code counts from, such as the array of a section.
    pub base: Address,
    pub start: Address,
    pub size: usize,
    pub kind: MapType,
    pub name: SourceText,
}

impl Item {
    /// Whether it names memory that is mapped, and no value, private copy or attachment.
    pub fn is_storage(&self) -> bool {
        !self.kind.has(MapType::LITERAL | MapType::PRIVATE | MapType::ATTACH)
    }

    /// What messages call it if its address is of no help.
    pub fn name_or(&self, otherwise: &str) -> String {
        self.name.item().map_or(otherwise.into(), |name| format!("'{name}'"))
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { start, size, .. } = self;
        match self.name.item() {
            Some(name) => write!(f, "'{name}' ({size} bytes at {start:#x})"),
            None => write!(f, "the item of {size} bytes at {start:#x}"),
        }
    }
}

/// A user-defined mapper. It passes its first argument to `__tgt_push_mapper_component`.
pub type Mapper =
    unsafe extern "C" fn(*mut Vec<Item>, Address, Address, usize, MapType, SourceText);

/// A construct's items, as one array for each field. The last two may be null.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ItemArrays {
    pub bases: *mut Address,
    pub starts: *const Address,
    pub sizes: *const usize,
    pub kinds: *const MapType,
    pub names: *const SourceText,
    pub mappers: *const Option<Mapper>,
}
