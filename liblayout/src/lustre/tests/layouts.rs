//! Layouts built here, field by field, without the decoder's own table of offsets.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::at;
use crate::lustre::Layout;
use crate::lustre::decode::{PoolSetting, decode_pool_setting};
use crate::lustre::wire::entry::{EXTENSION, INSTANTIATED, PARITY, STALE};
use crate::lustre::wire::magic::{COMPOSITE, FOREIGN, OST_LIST, PLAIN, POOLED};
use crate::lustre::wire::pattern::{HAS_HOLE, ON_MDT, RAID0, RELEASED};

const MIB: u64 = 1 << 20;
const EOF: u64 = u64::MAX;
const OVERSTRIPED: u32 = 0x200;

fn record(magic: u32, pattern: u32, stripe_size: u64, count: u16, osts: &[u32]) -> Vec<u8> {
    let mut bytes = [magic, pattern, 0, 0, 0, 0, stripe_size as u32].map(u32::to_ne_bytes).concat();
    bytes.extend([count, 0xFFFF].map(u16::to_ne_bytes).concat());
    if magic != PLAIN {
        bytes.extend(b"fast\0\0\0\0\0\0\0\0\0\0\0\0");
    }
    bytes.extend(osts.iter().flat_map(|&ost| [7, 0, 7, 0, 0, ost]).flat_map(u32::to_ne_bytes));
    bytes
}

fn striped(stripe_size: u64, osts: &[u32]) -> Vec<u8> {
    record(PLAIN, RAID0, stripe_size, osts.len() as u16, osts)
}

fn foreign() -> Vec<u8> {
    [&[FOREIGN, 3, 0, 0].map(u32::to_ne_bytes).concat()[..], b"abc"].concat()
}

/// Each component is its flags, its start, its end and its record.
fn composite(components: &[(u32, u64, u64, Vec<u8>)]) -> Vec<u8> {
    let records_at = 32 + 48 * components.len();
    let (mut table, mut records) = (Vec::new(), Vec::<u8>::new());
    for (flags, start, end, record) in components {
        table.extend([0, *flags].map(u32::to_ne_bytes).concat());
        table.extend([*start, *end].map(u64::to_ne_bytes).concat());
        let offset = records_at + records.len();
        table.extend([offset as u32, record.len() as u32, 0, 0, 0, 0].map(u32::to_ne_bytes).concat());
        records.extend(record);
    }
    let mut header = [COMPOSITE, (records_at + records.len()) as u32, 0].map(u32::to_ne_bytes).concat();
    header.extend([0, components.len() as u16].map(u16::to_ne_bytes).concat());
    header.resize(32, 0);
    [header, table, records].concat()
}

fn progressive() -> Vec<u8> {
    composite(&[
        (INSTANTIATED, 0, MIB, record(PLAIN, ON_MDT, MIB, 0, &[])),
        (INSTANTIATED, MIB, 4 * MIB, striped(MIB, &[5, 6])),
        (0, 4 * MIB, EOF, record(POOLED, RAID0, 4 * MIB, 0xFFFF, &[])),
    ])
}

fn mirrored(second: u32) -> Vec<u8> {
    composite(&[(INSTANTIATED, 0, EOF, striped(MIB, &[3])), (second, 0, EOF, striped(2 * MIB, &[4, 5]))])
}

fn decode(value: &[u8]) -> Layout {
    Layout::decode(value).unwrap()
}

fn error(value: &[u8]) -> String {
    format!("{:#}", Layout::decode(value).unwrap_err())
}

#[test]
fn a_file_on_one_ost_never_changes_ost() {
    for value in [
        striped(MIB, &[10]),
        record(POOLED, RAID0, MIB, 1, &[10]),
        record(PLAIN, RAID0 | OVERSTRIPED, MIB, 3, &[10, 10, 10]),
        composite(&[
            (INSTANTIATED, 0, MIB, striped(MIB, &[10])),
            (INSTANTIATED, MIB, EOF, striped(MIB, &[10])),
        ]),
    ] {
        assert_eq!(at(&decode(&value), 0), (vec![10], EOF));
    }
}

#[test]
fn the_pool_of_a_default_layout_is_that_of_its_last_component() {
    let (pooled, unpooled) = (record(POOLED, RAID0, MIB, 1, &[]), record(PLAIN, RAID0, MIB, 1, &[]));
    let pool_name = || Some("fast".to_owned());
    for (value, expected) in [
        (pooled.clone(), PoolSetting::Plain(pool_name())),
        (unpooled.clone(), PoolSetting::Plain(None)),
        (foreign(), PoolSetting::Plain(None)),
        (progressive(), PoolSetting::Composite(pool_name())),
        (
            composite(&[(0, 0, MIB, pooled.clone()), (0, MIB, EOF, unpooled.clone())]),
            PoolSetting::Composite(None),
        ),
        (composite(&[(0, 0, EOF, pooled), (0, 0, EOF, unpooled)]), PoolSetting::Composite(pool_name())),
    ] {
        assert_eq!(decode_pool_setting(&value).unwrap(), expected);
    }
}

#[test]
fn stripes_go_round_the_osts() {
    let layout = decode(&striped(MIB, &[10, 0, 1]));
    assert_eq!(at(&layout, MIB - 1), (vec![10], MIB));
    assert_eq!(at(&layout, MIB), (vec![0], 2 * MIB));
    assert_eq!(at(&layout, 3 * MIB + 5), (vec![10], 4 * MIB));
    assert_eq!(at(&layout, EOF - 1).1, EOF);
}

#[test]
fn neighbouring_stripes_on_one_ost_are_one_run() {
    let layout = decode(&record(PLAIN, RAID0 | OVERSTRIPED, MIB, 3, &[0, 1, 0]));
    assert_eq!(at(&layout, 2 * MIB), (vec![0], 4 * MIB));
}

#[test]
fn a_component_counts_stripes_from_the_start_of_the_file() {
    assert_eq!(at(&decode(&progressive()), MIB), (vec![6], 2 * MIB));
}

#[test]
fn no_ost_holds_bytes_on_the_mdt_or_in_an_unwritten_component() {
    let layout = decode(&progressive());
    assert_eq!(at(&layout, 0), (vec![], MIB));
    assert_eq!(at(&layout, 4 * MIB), (vec![], EOF));
}

#[test]
fn each_current_mirror_gives_an_ost() {
    let layout = decode(&mirrored(INSTANTIATED));
    assert_eq!(at(&layout, 0), (vec![3, 4], 2 * MIB));
    assert_eq!(at(&layout, 2 * MIB), (vec![3, 5], 4 * MIB));
}

#[test]
fn stale_parity_and_extension_components_hold_no_data() {
    for flag in [STALE, PARITY, EXTENSION] {
        let layout = decode(&mirrored(INSTANTIATED | flag));
        assert_eq!((at(&layout, 0), layout.stripe_size()), ((vec![3], EOF), Some(MIB)));
    }
}

#[test]
fn templates_and_released_and_foreign_files_lie_nowhere() {
    for value in [
        record(PLAIN, RAID0, 0, 2, &[]),
        record(POOLED, 0, MIB, 0xFFFF, &[]),
        record(OST_LIST, RAID0, MIB, 2, &[1, 2]),
        record(PLAIN, RAID0 | RELEASED, MIB, 1, &[0]),
        composite(&[(INSTANTIATED, 0, EOF, record(PLAIN, RAID0 | RELEASED, MIB, 2, &[]))]),
        foreign(),
        composite(&[(INSTANTIATED, 0, EOF, foreign())]),
    ] {
        assert_eq!(at(&decode(&value), 0), (vec![], EOF));
    }
}

#[test]
fn a_lost_object_is_not_on_ost_zero() {
    let mut value = record(PLAIN, RAID0 | HAS_HOLE, MIB, 2, &[0]);
    value.extend([0; 24]);
    assert_eq!(at(&decode(&value), 0), (vec![0], MIB));
    assert_eq!(at(&decode(&value), MIB), (vec![], 2 * MIB));
}

#[test]
fn writes_align_to_the_largest_stripe_written_or_not() {
    assert_eq!(decode(&progressive()).stripe_size(), Some(4 * MIB));
    assert_eq!(decode(&record(PLAIN, RAID0, 0, 2, &[])).stripe_size(), None);
    assert_eq!(decode(&foreign()).stripe_size(), None);
}

#[test]
fn a_layout_travels_between_ranks_unchanged() {
    let layout = decode(&progressive());
    assert_eq!(postcard::from_bytes::<Layout>(&postcard::to_stdvec(&layout).unwrap()).unwrap(), layout);
}

#[test]
fn an_error_says_what_is_wrong_and_where() {
    assert_eq!(error(&[0; 32]), "unknown kind of layout 0x00000000");
    assert_eq!(error(&striped(0, &[1])), "the stripe size is zero");
    assert_eq!(
        error(&composite(&[(INSTANTIATED, 0, EOF, record(PLAIN, RAID0, MIB, 2, &[1]))])),
        "component 1 of 1: the list of objects is cut short: 24 of 48 bytes"
    );
    assert_eq!(
        error(&composite(&[(0, 2, 1, foreign())])),
        "component 1 of 1: it ends at byte 1, before its start at 2"
    );
    assert!(error(&composite(&[(0, 0, EOF, progressive())])).contains("unknown kind"));
}

#[test]
fn components_cannot_claim_more_bytes_than_there_are() {
    let mut value = mirrored(INSTANTIATED);
    // The first row's offset and size become those of the second, longer record.
    value.copy_within(32 + 48 + 24..32 + 48 + 32, 32 + 24);
    assert_eq!(error(&value), "the components claim 160 bytes, but only 136 follow");
}

#[test]
fn a_cut_layout_is_an_error_unless_it_looks_like_a_template() {
    for value in [progressive(), mirrored(INSTANTIATED), foreign()] {
        assert!((0..value.len()).all(|length| Layout::decode(&value[..length]).is_err()));
    }
    let value = striped(MIB, &[1, 2]);
    assert!((0..value.len()).filter(|&length| Layout::decode(&value[..length]).is_ok()).eq([32]));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 20_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_layout_is_refused_or_answers_consistently(
        mut value in select(vec![
            striped(MIB, &[1, 0, 0]),
            record(POOLED, RAID0 | HAS_HOLE, MIB, 2, &[0, 1]),
            progressive(),
            mirrored(INSTANTIATED),
            foreign(),
        ]),
        damage in prop::collection::vec((any::<Index>(), prop_oneof![Just(0), Just(0xFF), any::<u8>()]), 0..8),
        cut in prop::option::weighted(0.2, any::<Index>()),
        byte in prop_oneof![0..8 * MIB, 0..EOF, EOF - 8 * MIB..EOF],
    ) {
        for (place, new) in damage {
            *place.get_mut(&mut value) = new;
        }
        if let Some(cut) = cut {
            value.truncate(cut.index(value.len()));
        }
        if let Ok(layout) = Layout::decode(&value) {
            let (osts, end) = at(&layout, byte);
            prop_assert!(end > byte);
            prop_assert_eq!(at(&layout, end - 1), (osts, end));
        }
    }
}
