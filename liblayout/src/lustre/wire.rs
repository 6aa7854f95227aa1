//! The numbers of Lustre's binary layout format, which reading and requesting a layout share.
//! Fields are in the host's byte order.

/// The extended attribute that holds a layout.
pub const ATTRIBUTE: &str = "lustre.lov";
/// No layout is longer: this is the kernel's limit for an attribute.
pub const MAX_BYTES: usize = 65536;

/// The first four bytes of a layout.
pub mod magic {
    pub const PLAIN: u32 = 0x0BD1_0BD0;
    pub const POOLED: u32 = 0x0BD3_0BD0;
    /// Shaped like `POOLED`, but the objects are OSTs asked for, not OSTs in use.
    pub const OST_LIST: u32 = 0x0BD5_0BD0;
    pub const COMPOSITE: u32 = 0x0BD6_0BD0;
    pub const FOREIGN: u32 = 0x0BD7_0BD0;
}

/// A record that deals stripes to a list of objects: a whole layout, or one component's.
pub mod striping {
    pub const PATTERN_AT: usize = 4;
    pub const STRIPE_SIZE_AT: usize = 24;
    pub const COUNT_AT: usize = 28;
    /// Means something in a request only.
    pub const FIRST_OST_AT: usize = 30;
    pub const PLAIN_HEADER: usize = 32;
    pub const POOLED_HEADER: usize = 48;
    pub const OBJECT_BYTES: usize = 24;
    pub const OBJECT_OST_AT: usize = 20;
    pub const ALL_OSTS: u16 = 0xFFFF;
    pub const ANY_OST: u16 = 0xFFFF;
}

/// Bits of a striping's pattern.
pub mod pattern {
    pub const RAID0: u32 = 0x1;
    pub const PARITY: u32 = 0x4;
    pub const ON_MDT: u32 = 0x100;
    pub const HAS_HOLE: u32 = 0x4000_0000;
    pub const RELEASED: u32 = 0x8000_0000;
}

/// The header of a layout made of components.
pub mod composite {
    pub const SIZE_AT: usize = 4;
    pub const COUNT_AT: usize = 14;
    pub const HEADER: usize = 32;
}

/// One row of a composite's table of components.
pub mod entry {
    pub const FLAGS_AT: usize = 4;
    pub const START_AT: usize = 8;
    pub const END_AT: usize = 16;
    pub const OFFSET_AT: usize = 24;
    pub const SIZE_AT: usize = 28;
    pub const BYTES: usize = 48;

    pub const STALE: u32 = 0x01;
    pub const INSTANTIATED: u32 = 0x10;
    pub const EXTENSION: u32 = 0x40;
    pub const PARITY: u32 = 0x80;
}

/// A layout that only some other storage system understands.
pub mod foreign {
    pub const LENGTH_AT: usize = 4;
    pub const HEADER: usize = 16;
}
