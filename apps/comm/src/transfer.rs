//! Non-blocking MPI transfers that own their buffers.
//!
//! The safe interface of the `mpi` crate ties a request to a scope, which a long-lived queue cannot have.
//! Errors in these calls end the job: that is the default handler of `MPI_COMM_WORLD`.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use liblayout::Rank;
use mpi::ffi;

use crate::mail::{Kind, Mail};

/// A send, receive or barrier that is under way.
pub(crate) struct Transfer {
    request: ffi::MPI_Request,
    /// The body, followed by the number. MPI uses its heap block until the request completes.
    wire: Vec<u8>,
    /// The length that `wire` has once it is received.
    length: usize,
    peer: Rank,
    kind: Kind,
}

impl Transfer {
    pub fn send(Mail { peer, kind, number, body: mut wire }: Mail) -> Self {
        wire.extend(number.to_le_bytes());
        let count = i32::try_from(wire.len()).expect("messages are far below 2 GiB");
        // SAFETY: `wire` is kept, unchanged, until the request completes or the process ends.
        let request = started(|request| unsafe {
            let (to, tag) = (peer.0 as i32, kind as i32);
            ffi::MPI_Isend(
                wire.as_ptr().cast(),
                count,
                ffi::RSMPI_UINT8_T,
                to,
                tag,
                ffi::RSMPI_COMM_WORLD,
                request,
            )
        });
        Self { request, length: wire.len(), wire, peer, kind }
    }

    /// Starts to receive the next message, if one has arrived.
    pub fn receive() -> Option<Self> {
        let (mut arrived, mut count) = (0, 0);
        let (mut message, mut status) = (MaybeUninit::uninit(), MaybeUninit::<ffi::MPI_Status>::zeroed());
        // SAFETY: all pointers are to live locals, and the status is read only after a match has filled it.
        let status = unsafe {
            let (source, tag, world) = (ffi::RSMPI_ANY_SOURCE, ffi::RSMPI_ANY_TAG, ffi::RSMPI_COMM_WORLD);
            ffi::MPI_Improbe(source, tag, world, &mut arrived, message.as_mut_ptr(), status.as_mut_ptr());
            if arrived == 0 {
                return None;
            }
            ffi::MPI_Get_count(status.as_ptr(), ffi::RSMPI_UINT8_T, &mut count);
            status.assume_init()
        };
        let mut wire = Vec::<u8>::with_capacity(count as usize);
        // SAFETY: `wire` has room for the matched message, and is kept until the request completes.
        let request = started(|request| unsafe {
            ffi::MPI_Imrecv(
                wire.as_mut_ptr().cast(),
                count,
                ffi::RSMPI_UINT8_T,
                message.as_mut_ptr(),
                request,
            )
        });
        let (peer, kind) = (Rank(status.MPI_SOURCE as usize), Kind::ALL[status.MPI_TAG as usize]);
        Some(Self { request, wire, length: count as usize, peer, kind })
    }

    pub fn barrier() -> Self {
        // SAFETY: the call only writes the request.
        let request = started(|request| unsafe { ffi::MPI_Ibarrier(ffi::RSMPI_COMM_WORLD, request) });
        Self { request, wire: Vec::new(), length: 0, peer: Rank::ROOT, kind: Kind::Letter }
    }

    /// Lets MPI make progress, and says whether the transfer is complete.
    pub fn is_done(&mut self) -> bool {
        let mut done = 0;
        // SAFETY: the request is live or null. Once it is complete, all `length` bytes of `wire` are written.
        unsafe {
            ffi::MPI_Test(&mut self.request, &mut done, ffi::RSMPI_STATUS_IGNORE);
            if done != 0 {
                self.wire.set_len(self.length);
            }
        }
        done != 0
    }

    pub fn peer(&self) -> Rank {
        self.peer
    }

    /// What a completed receive brought.
    pub fn into_mail(mut self) -> Mail {
        let number = u64::from_le_bytes(*self.wire.last_chunk().expect("every message ends with its number"));
        self.wire.truncate(self.length - size_of::<u64>());
        Mail { peer: self.peer, kind: self.kind, number, body: self.wire }
    }
}

fn started(start: impl FnOnce(&mut ffi::MPI_Request) -> i32) -> ffi::MPI_Request {
    // SAFETY: the constant is set when the library is loaded, and never changed.
    let mut request = unsafe { ffi::RSMPI_REQUEST_NULL };
    start(&mut request);
    request
}
