//! What ranks ask of each other, and who answers.

use std::ffi::OsString;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Result, anyhow};
use liblayout::Rank;
use parsu_comm::Call;
use serde::{Deserialize, Serialize};

use crate::phase::Delivery;
use crate::spool::Spool;
use crate::stream::{Fetch, Reader};
use crate::{At, Context};

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Traces that only the other rank can read.
    Traces(Fetch),
    /// Bytes of one of its spools.
    Bytes { path: OsString, range: Range<u64> },
    /// A task's output, for a lane that it writes. The traces are the payload.
    Deliver(Delivery),
    /// A task that it would rather be rid of.
    Borrow,
}

/// A rank's threads at work on a phase, as the other ranks meet them.
///
/// As a trait, it keeps the writers and their libraries out of the commands that only read.
pub trait Workers<'a>: Sync {
    /// Takes output for one of this rank's lanes.
    fn accept(&self, delivery: Delivery, traces: &[u8], call: Call<'a>) -> Result<()>;

    /// Takes an idle rank's request for a task. It is answered when one is worth lending, or none is left.
    fn hear_borrower(&self, call: Call<'a>) -> Result<()>;
}

/// What a rank offers the others for a while. Its spools are always on offer.
#[derive(Clone, Copy, Default)]
pub struct Service<'a, 'b> {
    pub reader: Option<&'b Reader<'b>>,
    pub crew: Option<&'b dyn Workers<'a>>,
}

impl<'a, 'b> Service<'a, 'b> {
    /// Offers the traces that `reader` can read here.
    pub fn of(reader: &'b Reader<'b>) -> Self {
        Self { reader: Some(reader), crew: None }
    }

    /// A collective: runs `work`, and answers requests until all ranks have finished theirs.
    pub fn during<R>(self, context: &'a Context<'a>, work: impl FnOnce() -> Result<R>) -> Result<R> {
        // A failure is kept by the guard, and it ends the asker's wait.
        let handle =
            |request, payload: &[u8], call| drop(context.guard(|| self.handle(request, payload, call)));
        context.world.serve(handle, || context.guard(work))
    }

    fn handle(self, request: Request, payload: &[u8], call: Call<'a>) -> Result<()> {
        match (request, self.reader, self.crew) {
            (Request::Traces(fetch), Some(reader), _) => call.answer(reader.serve(&fetch)),
            (Request::Bytes { path, range }, ..) => call.answer(read_range(&path, range)),
            (Request::Deliver(delivery), _, Some(crew)) => crew.accept(delivery, payload, call)?,
            (Request::Borrow, _, Some(crew)) => crew.hear_borrower(call)?,
            _ => return Err(anyhow!("internal error: the ranks are out of step")),
        }
        Ok(())
    }
}

/// A spool that any rank can read, inside [`Service::during`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Address {
    rank: Rank,
    path: OsString,
}

impl Address {
    /// The address of a spool that is complete.
    pub fn of(context: &Context, spool: &Spool) -> Self {
        Self { rank: context.world.rank(), path: spool.private_path().into() }
    }

    /// Reads the items at `range`, of a spool that is an array of them.
    pub fn read<T: bytemuck::Pod>(&self, context: &Context, range: Range<u64>) -> Result<Vec<T>> {
        let range = range.start * size_of::<T>() as u64..range.end * size_of::<T>() as u64;
        let bytes = if self.rank == context.world.rank() {
            read_range(&self.path, range)?
        } else {
            context.world.ask(self.rank, &Request::Bytes { path: self.path.clone(), range }, &[])?.wait()?
        };
        Ok(bytemuck::pod_collect_to_vec(&bytes))
    }
}

fn read_range(path: &OsString, range: Range<u64>) -> Result<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    File::open(path).and_then(|file| file.read_exact_at(&mut bytes, range.start)).at("a temporary file")?;
    Ok(bytes)
}
