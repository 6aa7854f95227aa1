//! Whole files, made here byte by byte so that the reader is not checked against the writer alone.

mod faults;
mod reading;
mod writing;

use super::*;
use crate::{Batch, ByteOrder, Key, Result};

const ORDERS: [ByteOrder; 2] = [ByteOrder::Big, ByteOrder::Little];

/// A file under construction. Bytes are numbered from 1, as in the standard.
#[derive(Clone, Debug)]
struct File {
    bytes: Vec<u8>,
    order: ByteOrder,
    /// Where each trace starts.
    starts: Vec<usize>,
}

impl File {
    /// The file headers alone.
    fn new(order: ByteOrder, format: Format, ns: u64) -> Self {
        let mut bytes = Text::of(vec!["C 1 A test [line]".into()]).to_bytes();
        bytes.resize(3600, 0);
        Self { bytes, order, starts: Vec::new() }.set(3217, 2, 4000).set(3221, 2, ns).set(
            3225,
            2,
            format as u64,
        )
    }

    /// A big-endian file of IEEE floats.
    fn plain(ns: usize, traces: usize) -> Self {
        Self::new(ByteOrder::Big, Format::F32, ns as u64).ramps(ns, traces, &[])
    }

    fn set(mut self, byte: usize, width: usize, value: u64) -> Self {
        let field = &mut self.bytes[byte - 1..][..width];
        field.copy_from_slice(&value.to_be_bytes()[8 - width..]);
        if self.order == ByteOrder::Little {
            field.reverse();
        }
        self
    }

    fn revision(mut self, bytes: [u8; 2]) -> Self {
        self.bytes[3500..3502].copy_from_slice(&bytes);
        self
    }

    /// Sets a field of every trace.
    fn set_each(self, byte: usize, width: usize, value: u64) -> Self {
        self.starts.clone().into_iter().fold(self, |file, start| file.set(start + byte, width, value))
    }

    fn append(mut self, bytes: &[u8]) -> Self {
        self.bytes.extend(bytes);
        self
    }

    fn text(self, line: &str) -> Self {
        self.append(format!("{line:3200}").as_bytes())
    }

    fn trace(mut self, extensions: &[u8], width: usize, samples: &[u64]) -> Self {
        let start = self.bytes.len();
        self.starts.push(start);
        let number = self.starts.len() as u64;
        let file = self.append(&[0; 240]).append(extensions).set(start + 1, 4, number);
        let file = file.set(start + 115, 2, samples.len() as u64).set(start + 117, 2, 4000);
        samples.iter().fold(file, |file, &sample| {
            let byte = file.bytes.len() + 1;
            file.append(&[0; 8][..width]).set(byte, width, sample)
        })
    }

    /// Appends traces of IEEE floats that count from 0.
    fn ramps(self, ns: usize, traces: usize, extensions: &[u8]) -> Self {
        let ramp = Vec::from_iter((0..ns).map(|index| (index as f32).to_bits().into()));
        (0..traces).fold(self, |file, _| file.trace(extensions, 4, &ramp))
    }

    fn cut(mut self, length: usize) -> Self {
        self.bytes.truncate(length);
        self
    }

    fn read(&self) -> Read {
        self.read_with(&Options::default())
    }

    fn read_with(&self, options: &Options) -> Read {
        read(&self.bytes, options).unwrap().expect("the file is SEG-Y")
    }

    fn refusal(&self) -> String {
        read(&self.bytes, &Options::default()).unwrap_err().to_string()
    }
}

#[derive(Debug)]
struct Read {
    layout: Layout,
    batch: Batch,
    losses: Losses,
}

impl Read {
    /// Checks for the traces of [`File::ramps`], and for one notice with each of these phrases.
    #[track_caller]
    fn assert_ramps(&self, ns: usize, traces: usize, phrases: &[&str]) {
        assert_eq!((self.batch.ns(), self.batch.len()), (ns, traces));
        for trace in self.batch.iter() {
            assert_eq!((trace.header.get(Key::TRACL), trace.header.ns()), (trace.place as f64 + 1.0, ns));
            assert!(trace.samples.iter().enumerate().all(|(index, &sample)| sample == index as f32));
        }
        let notices = &self.layout.notices;
        assert_eq!(notices.len(), phrases.len(), "{notices:?}");
        assert!(notices.iter().zip(phrases).all(|(notice, phrase)| notice.contains(phrase)), "{notices:?}");
    }
}

fn read(bytes: &[u8], options: &Options) -> Result<Option<Read>> {
    let Some(layout) = recognise(&mut &*bytes, Some(bytes.len() as u64), options)? else { return Ok(None) };
    let traces = layout.traces.expect("a file has a length");
    let records = &bytes[layout.offset(0) as usize..layout.offset(traces) as usize];
    let mut batch = Batch::default();
    batch.reset(layout.ns, 0..traces);
    let losses = layout.decode(0, records, batch.bytes_mut())?;
    Ok(Some(Read { layout, batch, losses }))
}

/// Revision 2's first extension header, big-endian.
fn extension(ns: u32, dt: f64) -> [u8; 240] {
    let mut bytes = [0; 240];
    bytes[136..140].copy_from_slice(&ns.to_be_bytes());
    bytes[144..152].copy_from_slice(&dt.to_be_bytes());
    bytes[232..].copy_from_slice(b"SEG00001");
    bytes
}
