//! What one rank brings to a job, and how ranks agree on its outcome.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU64;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use liblayout::{Cluster, Host};
use libsu::segy::Losses;
use parking_lot::{Mutex, RwLock};
use parsu_comm::{Halt, World};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::input::InputSnapshot;
use crate::report::{PhaseReport, Report, Tally, Traffic};
use crate::resources::{self, Seat};
use crate::{Cause, Failure, Settings};

/// Threads beyond a rank's cores, to keep the cores busy while other threads wait for the network or a disk.
const WAITING_THREADS: usize = 6;

/// Is told, on rank 0, how a job is getting on.
pub trait Observer: Sync {
    /// A phase begins. It has `bytes` to get through, if that is known.
    fn begin(&self, name: &str, bytes: Option<u64>);
    /// All ranks together have got through `bytes` of it.
    fn progress(&self, bytes: u64);
    /// The phase is over.
    fn end(&self);
    /// Something that the user should know. Each text comes once.
    fn notice(&self, text: &str);
}

/// One rank's place in a job.
pub struct Context<'a> {
    pub(crate) world: &'a World,
    pub(crate) settings: Settings,
    pub(crate) cluster: Cluster,
    pub(crate) threads: usize,
    pub(crate) pool: ThreadPool,
    /// A quarter each goes to spools, to sort tags, to what tasks read, and to output that waits its turn.
    pub(crate) memory: u64,
    /// How much of its input every rank may expect to stay in the page cache. It is the same on all.
    pub(crate) cacheable: u64,
    /// What is left of the spools' quarter.
    pub(crate) spool_memory: AtomicU64,
    pub(crate) tally: Tally,
    pub(crate) started: Instant,
    /// The files that this rank failed to read.
    pub(crate) unreadable: Mutex<BTreeSet<std::path::PathBuf>>,
    /// The version of the input that was last looked up.
    pub(crate) input_snapshot: RwLock<InputSnapshot>,
    /// The path of the report, until a transaction has taken it.
    pub(crate) pending_report: Mutex<Option<std::path::PathBuf>>,
    observer: &'a dyn Observer,
    failure: Mutex<Option<Failure>>,
    notices: Mutex<BTreeSet<String>>,
    file_notices: Mutex<BTreeSet<String>>,
    phases: Mutex<Vec<PhaseReport>>,
}

impl<'a> Context<'a> {
    /// A collective: finds out who else is here, and shares out the host.
    pub fn new(world: &'a World, settings: Settings, observer: &'a dyn Observer) -> Result<Self> {
        let started = Instant::now();
        resources::allow_many_open_files();
        let seats = world.share(Seat::here())?;
        seats[0].apply_umask();
        let threads = settings.threads.unwrap_or_else(|| seats[world.rank().0].threads(&seats));
        let cluster = Cluster::new(seats.iter().map(|seat| seat.host.clone()).collect());
        let share = |seat: &Seat| seat.free_memory / cluster.ranks_on(&seat.host).len() as u64;
        let (free, least_free) = (share(&seats[world.rank().0]), seats.iter().map(share).min().unwrap_or(0));
        let memory = settings.memory.unwrap_or(free / 4);
        Ok(Self {
            world,
            cluster,
            threads,
            pool: ThreadPoolBuilder::new().num_threads(threads + WAITING_THREADS).build()?,
            memory,
            cacheable: settings.memory.unwrap_or(least_free / 2),
            spool_memory: AtomicU64::new(memory / 4),
            pending_report: Mutex::new(settings.report.clone()),
            settings,
            tally: Tally::default(),
            started,
            unreadable: Mutex::default(),
            input_snapshot: RwLock::default(),
            observer,
            failure: Mutex::default(),
            notices: Mutex::default(),
            file_notices: Mutex::default(),
            phases: Mutex::default(),
        })
    }

    /// The ranks and their hosts.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Whether this is the rank that speaks for all.
    pub fn is_root(&self) -> bool {
        self.world.is_root()
    }

    pub(crate) fn host(&self) -> &Host {
        self.cluster.host(self.world.rank())
    }

    /// Whether this is the rank that acts for its host.
    pub(crate) fn leads_host(&self) -> bool {
        self.cluster.ranks_on(self.host())[0] == self.world.rank()
    }

    /// Tells the user `text`, once however many ranks have it to tell.
    pub(crate) fn notice(&self, text: String) {
        if self.notices.lock().insert(text.clone()) && self.is_root() {
            self.observer.notice(&text);
        }
    }

    /// Tells the user `text` of the file `name`, unless it has been said of another. Inputs come by the thousand.
    pub(crate) fn notice_of(&self, name: &str, text: &str) {
        if self.file_notices.lock().insert(text.into()) {
            self.notice(format!("{name}: {text}"));
        }
    }

    /// Runs `work`. If it fails or panics, keeps the cause for [`Context::agree`] and stops all ranks.
    pub(crate) fn guard<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
            let text =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(anyhow!(
                "internal error on {} ({}): {}",
                self.world.rank(),
                self.host(),
                text.unwrap_or("a panic")
            ))
        });
        result.map_err(|error| {
            let (failure, mut first) = (Failure::from(error), self.failure.lock());
            if first.as_ref().is_none_or(|first| first.cause == Cause::Elsewhere) {
                *first = Some(failure);
            }
            self.world.stop();
            Halt::Stopped.into()
        })
    }

    /// A collective: runs `work`, and fails on all ranks, with one failure, if it failed on any.
    ///
    /// After a call has failed, the `work` of later calls must hold no collectives.
    pub fn agree<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T, Failure> {
        self.world.heed_stops();
        self.world.begin_cancellable_section();
        let result = self.guard(work);
        self.world.regroup();
        // A signal to a whole job may reach a rank's programs first, whose deaths then look like the cause.
        let interruption =
            (self.world.check() == Err(Halt::Interrupted)).then(|| anyhow!(Halt::Interrupted).into());
        let failure = self.failure.lock().take().map(|failure| interruption.unwrap_or(failure));
        let mine = (failure, self.notices.lock().clone());
        let failure = self.world.reduce(mine, |all| {
            let (failures, notices): (Vec<_>, Vec<_>) = all.into_iter().unzip();
            notices.into_iter().flatten().for_each(|text| self.notice(text));
            Ok(failures.into_iter().flatten().min_by(|a, b| a.cause.cmp(&b.cause)))
        })?;
        failure.map_or_else(|| Ok(result?), Err)
    }

    /// Runs `work` on each of the rank's threads, and on a few more if they will often be waiting.
    pub(crate) fn on_threads(&self, waits: bool, work: impl Fn() -> Result<()> + Sync) -> Result<()> {
        let results = self.pool.broadcast(|thread| {
            if thread.index() < self.workers(waits) { self.guard(&work) } else { Ok(()) }
        });
        results.into_iter().collect()
    }

    /// The number of threads that [`Context::on_threads`] uses.
    pub(crate) fn workers(&self, waits: bool) -> usize {
        self.threads + if waits { WAITING_THREADS } else { 0 }
    }

    /// Runs `work`, and meanwhile, on rank 0, `tick` at each `interval`.
    pub(crate) fn ticking<T>(
        &self,
        interval: Duration,
        tick: impl Fn() + Send,
        work: impl FnOnce() -> T,
    ) -> T {
        std::thread::scope(|scope| {
            let (_running, ended) = mpsc::channel::<()>();
            if self.is_root() {
                scope.spawn(move || {
                    while ended.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                        tick();
                    }
                });
            }
            work()
        })
    }

    /// Runs one phase of the job, with its progress shown and its time and traffic noted.
    pub(crate) fn measure<T>(
        &self,
        name: &str,
        bytes: Option<u64>,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let (started, sent) = (Instant::now(), self.world.bytes_sent());
        self.world.reset_progress();
        self.observer.begin(name, bytes);
        let result =
            self.ticking(Duration::from_millis(200), || self.observer.progress(self.world.progress()), work);
        self.observer.end();
        let traffic = self.tally.take(self.world.bytes_sent() - sent);
        self.phases.lock().push(PhaseReport {
            name: name.into(),
            seconds: started.elapsed().as_secs_f64(),
            traffic,
        });
        result
    }

    /// A collective: what the job did. Only rank 0's has all ranks' traffic.
    pub fn report(&self) -> Result<Report> {
        let losses: Losses = self.world.gather(*self.tally.losses.lock())?.into_iter().sum();
        losses.notices().for_each(|text| self.notice(text));
        let mut phases = self.phases.lock().clone();
        let ranks: Vec<Vec<Traffic>> =
            self.world.gather(phases.iter().map(|phase| phase.traffic).collect())?;
        for (number, phase) in phases.iter_mut().enumerate() {
            phase.traffic = ranks.iter().filter_map(|rank| rank.get(number).copied()).sum();
        }
        Ok(Report {
            ranks: self.cluster.size(),
            hosts: self.cluster.hosts().len(),
            threads: self.threads,
            memory: self.memory,
            seconds: self.started.elapsed().as_secs_f64(),
            traffic: phases.iter().map(|phase| phase.traffic).sum(),
            phases,
        })
    }
}
