//! The [`Environment`] of a simulated run. One run executes at a time, and a schedule preempts and crashes them.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use parking_lot::{Condvar, Mutex};

use super::file_system::{FileSystem, RenameMode};
use crate::manifest::{Id, MANIFEST};
use crate::transaction::{Environment, LEASE_TIMEOUT, Process, Version};

/// The number of competing runs. Clients with higher numbers run alone, after those.
pub const RUN_COUNT: usize = 2;

/// When runs are preempted and crash, in counts of file operations.
#[derive(Clone, Debug, Default)]
pub struct Schedule {
    /// The operations in each time slice, and whether the preempted run then stays stopped beyond its lease.
    pub slices: Vec<(usize, bool)>,
    /// The operations that each run completes before it crashes.
    pub crash_points: [Option<usize>; RUN_COUNT],
}

pub struct World {
    pub file_system: FileSystem,
    pub schedule: Schedule,
    pub time: u64,
    pub operation_counts: [usize; RUN_COUNT],
    active_run: usize,
    has_ended: [bool; RUN_COUNT],
}

pub struct Scheduler {
    pub world: Mutex<World>,
    turn_changed: Condvar,
    /// Whether the file system has the flags of `renameat2`, and no caches.
    is_local: bool,
    /// Checked on the server's state after every operation.
    invariant: Box<dyn Fn(&mut FileSystem) + Sync>,
}

impl Scheduler {
    pub fn new(
        file_system: FileSystem,
        schedule: Schedule,
        is_local: bool,
        invariant: impl Fn(&mut FileSystem) + Sync + 'static,
    ) -> Self {
        let (operation_counts, has_ended) = Default::default();
        let world = World { file_system, schedule, time: 0, operation_counts, active_run: 0, has_ended };
        Self {
            world: Mutex::new(world),
            turn_changed: Condvar::new(),
            is_local,
            invariant: Box::new(invariant),
        }
    }

    /// Runs `run` once for each competing client, interleaved by the schedule.
    pub fn run_competitors<T: Send>(&self, run: impl Fn(Client) -> T + Sync) -> [T; RUN_COUNT] {
        let run_client = |index| {
            let _turn = Turn::wait_for_start(self, index);
            run(Client { scheduler: self, index })
        };
        std::thread::scope(|scope| {
            let second = scope.spawn(|| run_client(1));
            [run_client(0), second.join().unwrap()]
        })
    }
}

/// Passes control to the other run when one ends, also by a panic.
struct Turn<'a>(&'a Scheduler, usize);

impl<'a> Turn<'a> {
    fn wait_for_start(scheduler: &'a Scheduler, index: usize) -> Self {
        scheduler.turn_changed.wait_while(&mut scheduler.world.lock(), |world| world.active_run != index);
        Self(scheduler, index)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut world = self.0.world.lock();
        (world.has_ended[self.1], world.active_run) = (true, 1 - self.1);
        self.0.turn_changed.notify_all();
    }
}

/// One process, on a host of its own.
#[derive(Clone, Copy)]
pub struct Client<'a> {
    pub scheduler: &'a Scheduler,
    pub index: usize,
}

impl Client<'_> {
    /// Performs one file operation, when the schedule allows it. After a crash, all fail without effect.
    pub fn perform<T>(&self, operation: impl Fn(&mut FileSystem, usize) -> io::Result<T>) -> io::Result<T> {
        let (Self { scheduler, index }, mut world) = (*self, self.scheduler.world.lock());
        if index < RUN_COUNT {
            if world.schedule.crash_points[index] == Some(world.operation_counts[index]) {
                return Err(io::Error::other("crashed"));
            }
            world.operation_counts[index] += 1;
            match world.schedule.slices.first_mut() {
                Some(&mut (0, outlasts_lease)) => {
                    world.schedule.slices.remove(0);
                    world.time += u64::from(outlasts_lease) * LEASE_TIMEOUT.as_millis() as u64;
                    world.active_run = if world.has_ended[1 - index] { index } else { 1 - index };
                    scheduler.turn_changed.notify_all();
                    scheduler.turn_changed.wait_while(&mut world, |world| world.active_run != index);
                }
                Some((remaining, _)) => *remaining -= 1,
                None => {}
            }
        }
        let result = world.file_system.run_with_retry(index, |file_system| operation(file_system, index));
        (scheduler.invariant)(&mut world.file_system);
        result
    }

    pub fn write_file(&self, path: &Path, content: u64) -> io::Result<()> {
        self.perform(|file_system, client| file_system.create(client, path, Some(content)))
    }

    fn rename_with_mode(&self, from: &Path, to: &Path, mode: RenameMode) -> io::Result<()> {
        self.perform(|file_system, client| file_system.rename(client, from, to, mode))
    }
}

impl Environment for Client<'_> {
    fn create_directory(&self, path: &Path) -> io::Result<()> {
        self.perform(|file_system, client| file_system.create(client, path, None))
    }

    fn remove_directory(&self, path: &Path) -> io::Result<()> {
        self.remove_file(path)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.perform(|file_system, client| file_system.remove(client, path))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.rename_with_mode(from, to, RenameMode::Replace)
    }

    fn rename_exclusive(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mode = if self.scheduler.is_local { RenameMode::Exclusive } else { RenameMode::Replace };
        self.rename_with_mode(from, to, mode)
    }

    fn exchange(&self, first: &Path, second: &Path) -> io::Result<bool> {
        if !self.scheduler.is_local {
            return Ok(false);
        }
        self.rename_with_mode(first, second, RenameMode::Exchange).map(|()| true)
    }

    fn refresh_directory(&self, path: &Path) {
        let _ = self.list_directory(path);
    }

    fn list_directory(&self, path: &Path) -> io::Result<Vec<(PathBuf, bool)>> {
        self.perform(|file_system, client| file_system.list(client, path))
    }

    fn sync_directory(&self, path: &Path) -> io::Result<()> {
        self.perform(|file_system, client| file_system.read(client, path).map(drop))
    }

    fn read_version(&self, path: &Path) -> io::Result<Option<Version>> {
        self.perform(|file_system, client| match file_system.read(client, path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
            Ok(Some(size)) => Ok(Some(Version::File { size, modified: (0, 0) })),
            Ok(None) => {
                file_system.list(client, path)?;
                let content = file_system.read(client, &path.join(MANIFEST)).ok().flatten();
                let id = content.map(|content| Id::try_from(content.to_string()).unwrap());
                Ok(Some(id.map_or(Version::Other, Version::Dataset)))
            }
        })
    }

    fn get_time(&self) -> u64 {
        self.scheduler.world.lock().time
    }

    fn wait_for_poll(&self) {
        self.scheduler.world.lock().time += LEASE_TIMEOUT.as_millis() as u64 / 2;
    }

    fn get_process(&self) -> Process {
        Process { namespace: self.index as u64, pid: 1 }
    }

    fn is_running(&self, _: Process) -> Option<bool> {
        None
    }
}
