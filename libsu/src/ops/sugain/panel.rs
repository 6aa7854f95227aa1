//! Balances over the whole stream, which waits in a temporary file and is read again for each level.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use bytemuck::{cast_slice, cast_slice_mut};

use super::balance::{Balance, Moments, magnitude_bits, rank};
use super::{Gain, Shaper};
use crate::dsp::without_denormals;
use crate::gather::require_same_length;
use crate::operator::{Next, change_each};
use crate::{Batch, Error, Kernel, Result, trace_bytes};

pub fn kernel<'a>(shaper: Shaper<'a>, folder: &'a Path) -> Box<dyn Kernel + 'a> {
    Box::new(Panel { shaper, folder, spill: None })
}

struct Panel<'a> {
    shaper: Shaper<'a>,
    folder: &'a Path,
    spill: Option<Spill<'a>>,
}

/// The traces so far, and their places. The files have no names, so nothing is left behind.
struct Spill<'a> {
    gain: &'a Gain,
    folder: &'a Path,
    traces: File,
    places: File,
    ns: usize,
    count: u64,
}

fn failure(folder: &Path, error: &io::Error) -> Error {
    let folder = folder.display();
    Error::of_writing(
        error,
        format!("panel=1 keeps the traces in {folder}: {error}. Name another folder with tmpdir="),
    )
}

impl Spill<'_> {
    /// Passes on every trace, after the first balances, whose `levels` are known.
    fn replay(&self, levels: &[f32], next: Next) -> Result<()> {
        let (mut batch, capacity) = (Batch::default(), Batch::capacity(self.ns));
        for first in (0..self.count).step_by(capacity) {
            batch.reset(self.ns, first..self.count.min(first + capacity as u64));
            self.traces
                .read_exact_at(batch.bytes_mut(), first * trace_bytes(self.ns) as u64)
                .and_then(|()| self.places.read_exact_at(cast_slice_mut(batch.places_mut()), first * 8))
                .map_err(|error| failure(self.folder, &error))?;
            without_denormals(|| {
                for trace in batch.iter_mut().filter(|trace| self.gain.applies_to(trace.header)) {
                    self.gain
                        .balances
                        .iter()
                        .zip(levels)
                        .for_each(|(balance, &level)| balance.apply(level, trace.samples));
                    if levels.len() == self.gain.balances.len() {
                        self.gain.rescale(trace.samples);
                    }
                }
            });
            next(&mut batch)?;
        }
        Ok(())
    }

    fn measure(&self, levels: &[f32], mut include: impl FnMut(&[f32])) -> Result<()> {
        self.replay(levels, &mut |batch| {
            batch
                .iter()
                .filter(|trace| self.gain.applies_to(trace.header))
                .for_each(|trace| include(trace.samples));
            Ok(())
        })
    }

    /// The level for the balance that follows those with `levels`.
    fn level(&self, balance: Balance, levels: &[f32]) -> Result<f32> {
        let Balance::Quantile { share, .. } = balance else {
            let mut moments = Moments::NONE;
            self.measure(levels, |samples| moments.include(samples))?;
            return Ok(balance.level_from(moments));
        };
        // A histogram of the high half of the bits, and then one of the low half within the bin found.
        let (mut found, mut wanted) = (0, None);
        for shift in [16, 0] {
            let mut counts = vec![0u64; 1 << 16];
            self.measure(levels, |samples| {
                for bits in
                    samples.iter().filter(|sample| sample.is_finite()).map(|&sample| magnitude_bits(sample))
                {
                    if shift > 0 || bits >> 16 == found >> 16 {
                        counts[usize::from((bits >> shift) as u16)] += 1;
                    }
                }
            })?;
            let before = wanted.get_or_insert_with(|| rank(share, counts.iter().sum()));
            let bin = counts
                .iter()
                .position(|&count| before.checked_sub(count).map(|rest| *before = rest).is_none());
            found |= (bin.unwrap_or(0) as i32) << shift;
        }
        Ok(f32::from_bits(found as u32))
    }
}

impl Kernel for Panel<'_> {
    fn push(&mut self, batch: &mut Batch, _: Next) -> Result<()> {
        let (gain, folder) = (self.shaper.gain, self.folder);
        if batch.is_empty() {
            return Ok(());
        }
        without_denormals(|| {
            change_each(batch, |trace| {
                if gain.applies_to(trace.header) {
                    self.shaper.shape(trace.header, trace.samples)
                } else {
                    Ok(())
                }
            })
        })?;
        let create = || tempfile::tempfile_in(folder).map_err(|error| failure(folder, &error));
        let spill = match &mut self.spill {
            Some(spill) => spill,
            none => none.insert(Spill {
                gain,
                folder,
                traces: create()?,
                places: create()?,
                ns: batch.ns(),
                count: 0,
            }),
        };
        require_same_length(spill.ns, batch.ns()).map_err(|error| error.at(batch.places()[0]))?;
        spill.count += batch.len() as u64;
        let written = spill.traces.write_all(batch.bytes());
        written
            .and_then(|()| spill.places.write_all(cast_slice(batch.places())))
            .map_err(|error| failure(folder, &error))
    }

    fn finish(&mut self, next: Next) -> Result<()> {
        let Some(spill) = self.spill.take() else { return Ok(()) };
        let mut levels = Vec::new();
        for &balance in &spill.gain.balances {
            levels.push(spill.level(balance, &levels)?);
        }
        spill.replay(&levels, next)
    }
}

#[cfg(test)]
mod tests {
    use crate::ops::testing::{assert_refused, noise, run, shaped};

    #[test]
    fn a_panel_is_balanced_as_its_samples_would_be_in_one_trace() {
        let stage = "sugain qclip=0.7 pbal=1 mbal=1 maxbal=1 scale=3";
        let joined =
            |batch: crate::Batch| Vec::from_iter(batch.iter().flat_map(|trace| trace.samples).copied());
        let samples = joined(noise(1000, 60));
        let whole = joined(run(stage, shaped(1, samples.len(), |index| samples[index])));
        let panel = joined(run(&format!("{stage} panel=1"), noise(1000, 60)));
        assert!(panel.len() == whole.len() && panel.iter().zip(whole).all(|(a, b)| (a - b).abs() < 1e-4));
    }

    #[test]
    fn a_folder_that_cannot_hold_the_panel_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let stage = format!("sugain panel=1 pbal=1 tmpdir={}/missing", folder.path().display());
        assert_refused(&noise(1, 1), &[(&stage, "missing: No such file")]);
    }
}
