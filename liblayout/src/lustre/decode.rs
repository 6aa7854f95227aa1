//! From the bytes of `lustre.lov` to a [`Layout`].

use std::num::NonZeroU64;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use byteorder::{ByteOrder, NativeEndian};

use super::layout::Component;
use super::wire::{composite, entry, foreign, magic, pattern, striping};
use super::{Layout, Ost};

impl Layout {
    /// Decodes the value of the `lustre.lov` attribute of a file or a directory.
    pub fn decode(value: &[u8]) -> Result<Self> {
        let mut layout = Self::default();
        if magic_of(value)? == magic::COMPOSITE {
            layout.add_composite(value)?;
        } else if let Some(striping) = Striping::read(value)? {
            // A directory's template has a stripe count but ends with its header.
            layout.add(0..u64::MAX, &striping, !striping.objects.is_empty())?;
        }
        Ok(layout)
    }

    fn add_composite(&mut self, value: &[u8]) -> Result<()> {
        let (table, value) = read_component_table(value)?;
        let count = table.len() / entry::BYTES;
        for (number, row) in (1..).zip(table.chunks(entry::BYTES)) {
            self.add_row(row, value).with_context(|| format!("component {number} of {count}"))?;
        }
        Ok(())
    }

    fn add_row(&mut self, row: &[u8], value: &[u8]) -> Result<()> {
        let start = NativeEndian::read_u64(&row[entry::START_AT..]);
        let end = NativeEndian::read_u64(&row[entry::END_AT..]);
        ensure!(start <= end, "it ends at byte {end}, before its start at {start}");
        let flags = u32_at(row, entry::FLAGS_AT);
        match Striping::read_component(row, value)? {
            Some(striping) if flags & (entry::STALE | entry::EXTENSION | entry::PARITY) == 0 => {
                self.add(start..end, &striping, flags & entry::INSTANTIATED != 0)
            }
            _ => Ok(()),
        }
    }

    fn add(&mut self, extent: Range<u64>, striping: &Striping, instantiated: bool) -> Result<()> {
        if striping.pattern & (pattern::ON_MDT | pattern::PARITY) != 0 {
            return Ok(());
        }
        self.stripe_size = self.stripe_size.max(striping.stripe_size);
        if instantiated && striping.names_osts_in_use() {
            let stripe_size = striping.stripe_size.context("the stripe size is zero")?;
            self.components.push(Component::new(extent, stripe_size, striping.stripes()?));
        }
        Ok(())
    }
}

/// The pool in a directory's default layout.
#[derive(Debug, PartialEq)]
pub(super) enum PoolSetting {
    Plain(Option<String>),
    /// That of the last component, which receives most of a large file.
    Composite(Option<String>),
}

impl PoolSetting {
    pub(super) fn into_name(self) -> Option<String> {
        let (Self::Plain(name) | Self::Composite(name)) = self;
        name
    }
}

/// Decodes the pool from the value of a directory's `lustre.lov` attribute.
pub(super) fn decode_pool_setting(value: &[u8]) -> Result<PoolSetting> {
    if magic_of(value)? != magic::COMPOSITE {
        return Ok(PoolSetting::Plain(Striping::read(value)?.and_then(Striping::into_pool_name)));
    }
    let (table, value) = read_component_table(value)?;
    // In reverse, so that the first mirror wins a tie.
    let last_row =
        table.chunks(entry::BYTES).rev().max_by_key(|row| NativeEndian::read_u64(&row[entry::END_AT..]));
    let striping = last_row.map(|row| Striping::read_component(row, value)).transpose()?.flatten();
    Ok(PoolSetting::Composite(striping.and_then(Striping::into_pool_name)))
}

/// Returns the component table of a composite layout, and `value` truncated to the layout's stated size.
fn read_component_table(value: &[u8]) -> Result<(&[u8], &[u8])> {
    let header = part(value, 0, composite::HEADER, "the header")?;
    let value = part(value, 0, u32_at(header, composite::SIZE_AT) as usize, "the layout")?;
    let count = usize::from(NativeEndian::read_u16(&header[composite::COUNT_AT..]));
    let table = part(value, composite::HEADER, count * entry::BYTES, "the table of components")?;

    // Rows that shared one long record would multiply the memory that it takes.
    let claimed: u64 = table.chunks(entry::BYTES).map(|row| u64::from(u32_at(row, entry::SIZE_AT))).sum();
    let available = value.len() - composite::HEADER - table.len();
    ensure!(claimed <= available as u64, "the components claim {claimed} bytes, but only {available} follow");
    Ok((table, value))
}

/// A record that deals stripes to objects.
struct Striping<'a> {
    magic: u32,
    pattern: u32,
    stripe_size: Option<NonZeroU64>,
    count: usize,
    /// NUL-padded. Empty in a record without this field.
    pool_name: &'a [u8],
    objects: &'a [u8],
}

impl<'a> Striping<'a> {
    /// `None` for a foreign record.
    fn read(record: &'a [u8]) -> Result<Option<Self>> {
        let magic = magic_of(record)?;
        let header_bytes = match magic {
            magic::PLAIN => striping::PLAIN_HEADER,
            magic::POOLED | magic::OST_LIST => striping::POOLED_HEADER,
            magic::FOREIGN => {
                let length = u32_at(part(record, 0, foreign::HEADER, "the header")?, foreign::LENGTH_AT);
                part(record, foreign::HEADER, length as usize, "the foreign value")?;
                return Ok(None);
            }
            _ => bail!("unknown kind of layout {magic:#010x}"),
        };
        let header = part(record, 0, header_bytes, "the header")?;
        Ok(Some(Self {
            magic,
            pattern: u32_at(header, striping::PATTERN_AT),
            stripe_size: NonZeroU64::new(u32_at(header, striping::STRIPE_SIZE_AT).into()),
            count: NativeEndian::read_u16(&header[striping::COUNT_AT..]).into(),
            pool_name: &header[striping::PLAIN_HEADER..],
            objects: &record[header_bytes..],
        }))
    }

    /// Reads the record to which `row` of a component table points in `value`.
    fn read_component(row: &[u8], value: &'a [u8]) -> Result<Option<Self>> {
        let (offset, size) = (u32_at(row, entry::OFFSET_AT), u32_at(row, entry::SIZE_AT));
        Self::read(part(value, offset as usize, size as usize, "its record")?)
    }

    fn into_pool_name(self) -> Option<String> {
        let name = self.pool_name.split(|&byte| byte == 0).next().filter(|name| !name.is_empty())?;
        Some(String::from_utf8_lossy(name).into())
    }

    /// A released file may keep its object slots, but nothing fills them.
    fn names_osts_in_use(&self) -> bool {
        self.magic != magic::OST_LIST
            && self.count > 0
            && self.pattern & (pattern::RAID0 | pattern::RELEASED) == pattern::RAID0
    }

    fn stripes(&self) -> Result<Vec<Option<Ost>>> {
        let objects = part(self.objects, 0, self.count * striping::OBJECT_BYTES, "the list of objects")?;
        let ost = |object: &[u8]| {
            let lost = self.pattern & pattern::HAS_HOLE != 0 && object.iter().all(|&byte| byte == 0);
            (!lost).then(|| Ost(u32_at(object, striping::OBJECT_OST_AT)))
        };
        Ok(objects.chunks(striping::OBJECT_BYTES).map(ost).collect())
    }
}

fn magic_of(record: &[u8]) -> Result<u32> {
    part(record, 0, size_of::<u32>(), "the header").map(NativeEndian::read_u32)
}

/// Every length that a layout states passes through here before it is trusted.
fn part<'a>(bytes: &'a [u8], offset: usize, length: usize, what: &str) -> Result<&'a [u8]> {
    let rest = bytes.get(offset..).unwrap_or_default();
    rest.get(..length).with_context(|| format!("{what} is cut short: {} of {length} bytes", rest.len()))
}

fn u32_at(bytes: &[u8], offset: usize) -> u32 {
    NativeEndian::read_u32(&bytes[offset..])
}
