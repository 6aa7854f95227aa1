//! The text of `lfs getstripe`, as the right answer for a layout.

use super::at;
use crate::lustre::Layout;

/// Lustre puts every boundary at a multiple of this.
const GRAIN: u64 = 65536;
const CHECKED: u64 = 64 << 20;

#[derive(Default)]
struct Component {
    start: u64,
    end: Option<u64>,
    unusable: bool,
    stripe_size: u64,
    osts: Vec<u32>,
}

fn parse(text: &str) -> Vec<Component> {
    let mut components = vec![Component::default()];
    for line in text.lines() {
        let component = components.last_mut().unwrap();
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["lcme_id:", _] => components.push(Component::default()),
            ["lcme_flags:", flags] => component.unusable = !flags.contains("init") || flags.contains("stale"),
            ["lcme_extent.e_start:", start] => component.start = start.parse().unwrap(),
            ["lcme_extent.e_end:", end] => component.end = end.parse().ok(),
            ["lmm_stripe_size:", size] => component.stripe_size = size.parse().unwrap(),
            ["-", _, "{", "l_ost_idx:", ost, ..] => {
                component.osts.push(ost.trim_end_matches(',').parse().unwrap());
            }
            [ost, _, id, _] if id.starts_with("0x") => component.osts.push(ost.parse().unwrap()),
            _ => {}
        }
    }
    components.retain(|component| !component.unusable && !component.osts.is_empty());
    components
}

/// Checks both the OSTs and the next change, at every possible boundary near the start of the file.
pub fn assert_agrees(layout: &Layout, text: &str) {
    let components = parse(text);
    let expected = |byte: u64| -> Vec<u32> {
        let holding = components.iter().filter(|it| it.start <= byte && it.end.is_none_or(|end| byte < end));
        holding.map(|it| it.osts[(byte / it.stripe_size) as usize % it.osts.len()]).collect()
    };
    let mut change = None;
    for byte in (0..CHECKED / GRAIN).rev().map(|grain| grain * GRAIN) {
        if expected(byte) != expected(byte + GRAIN) {
            change = Some(byte + GRAIN);
        }
        let (osts, end) = at(layout, byte);
        assert_eq!(
            (osts, (end <= CHECKED).then_some(end)),
            (expected(byte), change),
            "byte {byte} of {text}"
        );
    }
}
